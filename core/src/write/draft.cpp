#include "write/draft.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

namespace fs = std::filesystem;

constexpr mode_t readable_and_writable = 0666;

fs::path hidden_name_beside(const fs::path& path) {
  std::random_device random;
  return path.parent_path() / cat(".opweave-", random(), '-', random(), ".tmp");
}

std::string proc_path(const Descriptor& file) { return cat("/proc/self/fd/", file.get()); }

Descriptor open_nameless([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  Descriptor file(::open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, readable_and_writable));
  if (file && ::access(proc_path(file).c_str(), F_OK) == 0) return file;  // it gets its name through /proc
#endif
  return Descriptor();
}

/// Calls `write` with what is left until nothing is.
template <class Write>
void write_all(const fs::path& path, std::span<const std::byte> bytes, Write write) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t written = write(done, bytes.subspan(done));
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) cannot_write(path, system_reason());
    done += static_cast<std::size_t>(written);
  }
}

}  // namespace

void cannot_write(const fs::path& path, std::string_view why) {
  throw Stop(Diagnostic::write_failed, cat("cannot write ", path.string(), ": ", why));
}

Draft::Draft(fs::path destination)
    : destination_(std::move(destination)),
      file_(open_nameless(destination_.has_parent_path() ? destination_.parent_path() : ".")) {
  if (!file_) {
    temporary_ = hidden_name_beside(destination_);
    file_ = Descriptor(::open(temporary_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, readable_and_writable));
    if (!file_) cannot_write(destination_, errno == ENOENT ? "its folder does not exist" : system_reason());
  }
  struct stat old{};
  if (::stat(destination_.c_str(), &old) == 0 && S_ISREG(old.st_mode)) ::fchmod(file_.get(), old.st_mode & 0777U);
}

Draft::~Draft() {
  if (!keep_) drop_temporary();
  if (!second_.empty()) ::unlink(second_.c_str());
}

void Draft::drop_temporary() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
  temporary_.clear();
}

void Draft::fill(const Content& content, std::function<void(std::uint64_t bytes)> progress) {
#ifdef __linux__
  // Reserving the space finds a full disk at once, and makes the writes cheaper. Not every file system can.
  const auto size = static_cast<off_t>(content.size());
  if (::fallocate(file_.get(), 0, 0, size) != 0 && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)) {
    cannot_write(destination_, cat(system_reason(), "; it needs ", content.size(), " bytes"));
  }
#endif
  content.write_to({[this](std::uint64_t offset, auto bytes) { write_at(offset, bytes); }, std::move(progress)});
  // A network file system reports its errors on closing.
  if (::close(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)) != 0) cannot_write(destination_, system_reason());
}

void Draft::write_at(std::uint64_t offset, std::span<const std::byte> bytes) const {
  // The kernel sizes a file's pages by the write, and may clear them first. Small ones are then still in the cache.
  constexpr std::uint64_t piece = 256 << 10;
  write_all(destination_, bytes, [&](std::size_t done, std::span<const std::byte> rest) {
    const std::uint64_t at = offset + done;
    return ::pwrite(file_.get(), rest.data(), std::min(rest.size(), piece - (at % piece)), static_cast<off_t>(at));
  });
}

const fs::path& Draft::temporary_path() {
  if (temporary_.empty()) {
    fs::path name = hidden_name_beside(destination_);
    if (::linkat(AT_FDCWD, proc_path(file_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) {
      cannot_write(destination_, system_reason());
    }
    temporary_ = std::move(name);
  }
  return temporary_;
}

void Draft::publish() {
  // A new file needs no temporary name at all.
  if (temporary_.empty() &&
      ::linkat(AT_FDCWD, proc_path(file_).c_str(), AT_FDCWD, destination_.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    return;
  }
  temporary_path();
  fs::path& name = second_.empty() ? temporary_ : second_;
  if (::rename(name.c_str(), destination_.c_str()) != 0) cannot_write(destination_, system_reason());
  name.clear();
}

void Draft::add_second_name() {
  fs::path name = hidden_name_beside(destination_);
  if (::link(temporary_path().c_str(), name.c_str()) == 0) {
    second_ = std::move(name);
  } else if (errno == ENOSPC || errno == EDQUOT) {
    cannot_write(destination_, system_reason());
  }
}

void Draft::pour_into(const fs::path& device) const {
  const Descriptor out(::open(device.c_str(), O_WRONLY | O_CLOEXEC));
  if (!out) cannot_write(device, system_reason());
  std::vector<std::byte> buffer(256 << 10);
  while (const ssize_t got = ::read(file_.get(), buffer.data(), buffer.size())) {
    if (got < 0) cannot_write(device, system_reason());
    write_all(
        device, std::span(buffer).first(static_cast<std::size_t>(got)),
        [&](std::size_t, std::span<const std::byte> rest) { return ::write(out.get(), rest.data(), rest.size()); });
  }
}

}  // namespace opweave::core
