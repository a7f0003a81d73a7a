// Ranges of bytes that are read on demand.
#pragma once

#include <opweave/reader.hpp>

namespace opweave::common {

class Region {
 public:
  /// The whole input.
  explicit Region(const InputBytes& input);
  Region(ReadBytes read, std::uint64_t size);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Where it starts in the input, if it lies there.
  [[nodiscard]] std::optional<std::uint64_t> input_offset() const;

  // These fail for a range that is not inside.
  [[nodiscard]] Region part(std::uint64_t offset, std::uint64_t length) const;
  void read(std::uint64_t offset, std::span<std::byte> out) const;
  [[nodiscard]] std::string text(std::uint64_t offset, std::uint64_t length) const;

 private:
  void check(std::uint64_t offset, std::uint64_t length) const;

  std::shared_ptr<const ReadBytes> read_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_;
  bool in_input_ = false;
};

/// Takes little-endian numbers and bytes from the front of a text, and fails at its end.
class Cursor {
 public:
  /// `what` names the text in messages.
  Cursor(std::string_view text, const char* what) : rest_(text), what_(what) {}

  [[nodiscard]] std::string_view rest() const { return rest_; }
  std::string_view bytes(std::uint64_t count);
  std::uint64_t number(std::size_t width);
  /// Without its line feed.
  std::string_view line();

 private:
  std::string_view rest_;
  const char* what_;
};

}  // namespace opweave::common
