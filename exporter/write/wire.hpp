// Protobuf's wire format. The generated classes would need every weight in memory, twice.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace opweave::impl {

/// The bytes of one message. Each function appends a field, given by its number.
class Message {
 public:
  Message& integer(int field, std::int64_t value) {
    tag(field, 0);
    varint(static_cast<std::uint64_t>(value));
    return *this;
  }
  Message& real(int field, float value) {
    tag(field, 5);
    const auto bits = std::bit_cast<std::uint32_t>(value);
    for (unsigned shift = 0; shift < 32; shift += 8) bytes_ += static_cast<char>(bits >> shift);
    return *this;
  }
  Message& text(int field, std::string_view value) { return open(field, value.size()).raw(value); }
  Message& message(int field, const Message& value) { return text(field, value.bytes_); }
  /// Starts a field whose `length` bytes the caller supplies next.
  Message& open(int field, std::uint64_t length) {
    tag(field, 2);
    varint(length);
    return *this;
  }
  Message& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  void tag(int field, unsigned wire_type) { varint((static_cast<std::uint64_t>(field) << 3U) | wire_type); }
  void varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7U) bytes_ += static_cast<char>(value | 0x80U);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace opweave::impl
