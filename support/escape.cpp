#include "support/escape.hpp"

#include <algorithm>
#include <array>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "support/text.hpp"
#include "support/utf8.hpp"

namespace opweave::impl {
namespace {

/// C0 and C1 controls, line and paragraph separators, and the marks that change the direction of text.
bool is_control(std::uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || code == 0x200E || code == 0x200F ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
}

std::string hex(std::string_view prefix, std::uint32_t code, unsigned digits) {
  std::string out(prefix);
  while (digits-- > 0) out += "0123456789abcdef"[(code >> (4 * digits)) & 15U];
  return out;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (character.valid && !is_control(character.code)) {
      out += character.bytes;
    } else if (character.code == '\n') {
      out += "\\n";
    } else {
      out += character.bytes.size() == 1 ? hex("\\x", character.code, 2) : hex("\\u", character.code, 4);
    }
  }
  return out;
}

std::string html_text(std::string_view text) {
  std::string out;
  for (const char letter : printable(text)) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      out += letter;
    } else {
      out += "&#" + std::to_string(letter) + ';';
    }
  }
  return out;
}

std::string uri_of(std::string_view path) {
  const std::string encoded = boost::urls::encode(path, boost::urls::unreserved_chars + '/');
  return path.starts_with('/') ? "file://" + encoded : encoded;
}

std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  const bool plain = value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
  std::array<char, 40> buffer{};
  char* end = std::to_chars(buffer.data(), buffer.data() + buffer.size(), value,
                            plain ? std::chars_format::fixed : std::chars_format::scientific)
                  .ptr;
  const std::string text(buffer.data(), end);
  return plain && text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string rounded_text(double value, int digits) {
  std::array<char, 32> buffer{};
  return {buffer.data(),
          std::to_chars(buffer.data(), buffer.data() + buffer.size(), value, std::chars_format::general, digits).ptr};
}

std::string size_text(std::uint64_t bytes) {
  constexpr std::array units{" B", " KiB", " MiB", " GiB", " TiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 999.5 && unit + 1 < units.size(); ++unit) size /= 1024;
  return rounded_text(size, 3) + units[unit];
}

std::string list_text(const std::vector<std::int64_t>& numbers) {
  std::vector<std::string> parts;
  for (const std::int64_t number : numbers) parts.push_back(cat(number));
  return cat('[', join(parts, ", "), ']');
}

std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count) + ' ' + std::string(noun) + (count == 1 ? "" : "s");
}

}  // namespace opweave::impl
