#include "directory.hpp"

#include <zip.h>

#include <exception>
#include <utility>

#include "limits.hpp"

namespace opweave::common {

/// Feeds a region to libzip, and sees where it reads.
class Directory::Source {
 public:
  explicit Source(Region bytes) : bytes_(std::move(bytes)) {
    zip_source_t* source = zip_source_function_create(&Source::callback, this, nullptr);
    if (source == nullptr) throw std::bad_alloc();
    archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!archive_) zip_source_free(source);
    rethrow();
  }

  /// Null if there is none.
  [[nodiscard]] zip_t* archive() const { return archive_.get(); }

  /// libzip does not tell where a member starts, but it goes there for the first byte.
  Region locate(const Member& member) {
    if (member.packed_size == 0) return bytes_.part(0, 0);
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
        zip_fopen_index(archive(), member.index, ZIP_FL_COMPRESSED), zip_fclose);
    char first = 0;
    const bool found = file && zip_fread(file.get(), &first, 1) == 1;
    rethrow();
    if (!found) damaged(in_quotes(member.name) + " in the archive is damaged");
    return bytes_.part(last_read_, member.packed_size);
  }

 private:
  static zip_int64_t callback(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) noexcept {
    Source& source = *static_cast<Source*>(self);
    try {
      return source.serve(command, data, length);
    } catch (...) {
      source.failure_ = std::current_exception();
      return -1;
    }
  }

  zip_int64_t serve(zip_source_cmd_t command, void* data, zip_uint64_t length) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_STAT:
        static_cast<zip_stat_t*>(data)->size = bytes_.size();
        static_cast<zip_stat_t*>(data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
      case ZIP_SOURCE_SEEK: {
        const zip_int64_t target = zip_source_seek_compute_offset(position_, bytes_.size(), data, length, nullptr);
        if (target < 0) return -1;
        position_ = static_cast<std::uint64_t>(target);
        return 0;
      }
      case ZIP_SOURCE_TELL:
        return static_cast<zip_int64_t>(position_);
      case ZIP_SOURCE_READ:
        return read({static_cast<std::byte*>(data), std::min(length, bytes_.size() - position_)});
      case ZIP_SOURCE_ERROR: {
        zip_error_t error;
        zip_error_init_with_code(&error, ZIP_ER_READ);
        return zip_error_to_data(&error, data, length);
      }
      default:
        return 0;
    }
  }

  zip_int64_t read(std::span<std::byte> out) {
    if (!archive_) directory_bytes_ += out.size();
    if (directory_bytes_ > most_directory_bytes) {
      over_limit("the archive's directory", most_directory_bytes / mebibyte, " MiB");
    }
    bytes_.read(position_, out);
    last_read_ = std::exchange(position_, position_ + out.size());
    return std::ssize(out);
  }

  void rethrow() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

  Region bytes_;
  std::uint64_t position_ = 0;
  std::uint64_t last_read_ = 0;
  std::uint64_t directory_bytes_ = 0;
  std::exception_ptr failure_;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
};

bool Member::is_stored() const { return method == ZIP_CM_STORE; }

std::optional<Directory> Directory::open(const Region& bytes) {
  auto source = std::make_shared<Source>(bytes);
  if (source->archive() == nullptr) return std::nullopt;
  return Directory(std::move(source));
}

std::vector<Member> Directory::members() const {
  std::vector<Member> members;
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(source_->archive(), 0));
  for (std::uint64_t index = 0; index < count; ++index) {
    zip_stat_t facts;
    if (zip_stat_index(source_->archive(), index, ZIP_FL_ENC_RAW, &facts) != 0) {
      damaged("the archive's directory is damaged");
    }
    members.push_back({.name = facts.name,
                       .index = index,
                       .packed_size = facts.comp_size,
                       .size = facts.size,
                       // PyTorch can be told to compute no CRC, and then writes 0.
                       .crc32 = facts.crc != 0 ? std::optional(facts.crc) : std::nullopt,
                       .method = facts.comp_method,
                       .encrypted = facts.encryption_method != ZIP_EM_NONE});
    std::ranges::replace(members.back().name, '\\', '/');
  }
  return members;
}

Region Directory::packed(const Member& member) const {
  if (member.encrypted) fail("the archive is encrypted; unpack it and zip it again without a password");
  if (!member.is_stored() && member.method != ZIP_CM_DEFLATE) {
    fail("the archive is compressed by a method other than deflate; unpack it and zip it again");
  }
  if (member.is_stored() && member.size != member.packed_size) {
    damaged(in_quotes(member.name) + " in the archive is damaged");
  }
  return source_->locate(member);
}

}  // namespace opweave::common
