#include "inflate.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib-ng.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "limits.hpp"

namespace opweave::common {

void inflate(const Region& deflated, std::uint64_t size, const std::function<void(std::string_view)>& take) {
  constexpr std::uint64_t step = 256 << 10;
  constexpr int raw_stream = -15;
  zng_stream stream{};
  if (zng_inflateInit2(&stream, raw_stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<zng_stream, decltype(&zng_inflateEnd)> end(&stream, &zng_inflateEnd);
  std::string in;
  std::string out(std::min(step, size) + 1, '\0');
  std::uint64_t consumed = 0;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    if (stream.avail_in == 0) {
      in = deflated.text(consumed, std::min(step, deflated.size() - consumed));
      consumed += in.size();
      stream.next_in = reinterpret_cast<const std::uint8_t*>(in.data());
      stream.avail_in = static_cast<std::uint32_t>(in.size());
    }
    stream.next_out = reinterpret_cast<std::uint8_t*>(out.data());
    stream.avail_out = static_cast<std::uint32_t>(out.size());
    status = zng_inflate(&stream, Z_NO_FLUSH);
    const bool fits = status == Z_OK ? stream.total_out <= size : status == Z_STREAM_END && stream.total_out == size;
    if (!fits) damaged("a compressed member of the archive is damaged");
    take(std::string_view(out).substr(0, out.size() - stream.avail_out));
  }
}

class Inflater::ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    if (file_ >= 0) ::close(file_);
  }

  void write(std::uint64_t offset, std::string_view bytes) {
    const int file = open();
    while (!bytes.empty()) {
      const std::size_t done = checked(::pwrite(file, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
      bytes.remove_prefix(done);
      offset += done;
    }
  }
  void read(std::uint64_t offset, std::span<std::byte> out) {
    const int file = open();
    while (!out.empty()) {
      const std::size_t done = checked(::pread(file, out.data(), out.size(), static_cast<off_t>(offset)));
      out = out.subspan(done);
      offset += done;
    }
  }

 private:
  static std::size_t checked(ssize_t result) {
    if (result > 0) return static_cast<std::size_t>(result);
    fail("cannot unpack the compressed archive in the temporary folder (" + std::generic_category().message(errno) +
         "); set TMPDIR to one with room");
  }
  int open() {
    const std::scoped_lock lock(mutex_);
    if (file_ < 0) {
      std::string path = std::filesystem::temp_directory_path() / "opweave-XXXXXX";
      file_ = ::mkostemp(path.data(), O_CLOEXEC);
      if (file_ < 0) checked(file_);
      ::unlink(path.c_str());
    }
    return file_;
  }

  std::mutex mutex_;
  int file_ = -1;
};

Inflater::Inflater(std::uint64_t archive_size)
    : file_(std::make_shared<ScratchFile>()), limit_(std::max(free_inflated_bytes, archive_size * most_inflation)) {}

Region Inflater::region(Region deflated, std::uint64_t size) {
  if (size > limit_ - used_) over_limit("the archive's inflated size", limit_ / mebibyte, " MiB");
  struct State {
    std::mutex mutex;
    bool unpacked = false;
  };
  auto read = [file = file_, state = std::make_shared<State>(), deflated = std::move(deflated), size, start = used_](
                  std::uint64_t offset, std::span<std::byte> out) {
    if (const std::scoped_lock lock(state->mutex); !state->unpacked) {
      std::uint64_t end = start;
      inflate(deflated, size,
              [&](std::string_view bytes) { file->write(std::exchange(end, end + bytes.size()), bytes); });
      state->unpacked = true;
    }
    file->read(start + offset, out);
  };
  used_ += size;
  return {std::move(read), size};
}

}  // namespace opweave::common
