#include "support/os/descriptor.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace opweave::impl {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Descriptor Descriptor::open_for_reading(const std::filesystem::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

std::pair<std::filesystem::file_type, std::uint64_t> Descriptor::status() const {
  using enum std::filesystem::file_type;
  struct stat found{};
  if (::fstat(number_, &found) != 0) throw std::system_error(errno, std::generic_category());
  if (S_ISDIR(found.st_mode)) return {directory, 0};
  return {S_ISREG(found.st_mode) ? regular : unknown, found.st_size};
}

bool Descriptor::read_at(std::uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t got = ::pread(number_, out.data(), out.size(), static_cast<off_t>(offset));
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) throw std::system_error(errno, std::generic_category());
    if (got == 0) return false;
    offset += static_cast<std::uint64_t>(got);
    out = out.subspan(static_cast<std::size_t>(got));
  }
  return true;
}

std::string system_reason() { return std::generic_category().message(errno); }

}  // namespace opweave::impl
