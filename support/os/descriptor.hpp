// An open file of the operating system.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <utility>

namespace opweave::impl {

class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  /// False if that fails. It does not wait for a pipe's other end.
  static Descriptor open_for_reading(const std::filesystem::path& path);

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

  /// The file's type and its size. Throws std::system_error.
  [[nodiscard]] std::pair<std::filesystem::file_type, std::uint64_t> status() const;
  /// Fills `out`, or returns false at the end of the file. Throws std::system_error. Several threads may call it.
  [[nodiscard]] bool read_at(std::uint64_t offset, std::span<std::byte> out) const;

 private:
  int number_;
};

/// Why the last system call failed.
std::string system_reason();

}  // namespace opweave::impl
