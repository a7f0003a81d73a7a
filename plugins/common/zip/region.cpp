#include "region.hpp"

#include "limits.hpp"

namespace opweave::common {

Region::Region(const InputBytes& input)
    : Region([input](std::uint64_t offset, std::span<std::byte> out) { input.read(offset, out); }, input.size()) {
  in_input_ = true;
}

Region::Region(ReadBytes read, std::uint64_t size) : read_(std::make_shared<ReadBytes>(std::move(read))), size_(size) {}

std::optional<std::uint64_t> Region::input_offset() const { return in_input_ ? std::optional(offset_) : std::nullopt; }

Region Region::part(std::uint64_t offset, std::uint64_t length) const {
  check(offset, length);
  Region result = *this;
  result.offset_ += offset;
  result.size_ = length;
  return result;
}

void Region::read(std::uint64_t offset, std::span<std::byte> out) const {
  check(offset, out.size());
  if (!out.empty()) (*read_)(offset_ + offset, out);
}

std::string Region::text(std::uint64_t offset, std::uint64_t length) const {
  check(offset, length);
  std::string result(length, '\0');
  read(offset, std::as_writable_bytes(std::span(result)));
  return result;
}

void Region::check(std::uint64_t offset, std::uint64_t length) const {
  if (offset > size_ || length > size_ - offset) damaged("the archive is cut off or damaged: it points past its end");
}

std::string_view Cursor::bytes(std::uint64_t count) {
  if (count > rest_.size()) damaged(std::string(what_) + " is cut off");
  const std::string_view front = rest_.substr(0, count);
  rest_.remove_prefix(count);
  return front;
}

std::uint64_t Cursor::number(std::size_t width) {
  const std::string_view digits = bytes(width);
  std::uint64_t value = 0;
  for (std::size_t i = width; i-- > 0;) value = (value << 8U) | static_cast<unsigned char>(digits[i]);
  return value;
}

std::string_view Cursor::line() {
  const std::string_view text = bytes(rest_.find('\n'));
  bytes(1);
  return text;
}

}  // namespace opweave::common
