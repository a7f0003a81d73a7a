#include "report/escape.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "support/utf8.hpp"

namespace opweave::core {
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

std::string json_string(std::string_view text) {
  std::string out = "\"";
  while (!text.empty()) {
    const Character character = take_character(text);
    if (!character.valid) {
      out += "\\ufffd";
    } else if (is_control(character.code)) {
      out += character.code == '\n' ? "\\n" : hex("\\u", character.code, 4);
    } else {
      if (character.code == '"' || character.code == '\\') out += '\\';
      out += character.bytes;
    }
  }
  return out + '"';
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
  // The model may have been captured on Windows.
  const bool drive = path.size() > 2 && std::isalpha(static_cast<unsigned char>(path[0])) != 0 && path[1] == ':' &&
                     (path[2] == '\\' || path[2] == '/');
  std::string out = path.starts_with('/') ? "file://" : "";
  if (drive) {
    out = "file:///" + std::string(path.substr(0, 2));
    path.remove_prefix(2);
  }
  for (const char letter : path) {
    const auto byte = static_cast<unsigned char>(letter);
    if (drive && letter == '\\') {
      out += '/';
    } else if ((byte < 0x80 && std::isalnum(byte) != 0) ||
               std::string_view("/-._~").find(letter) != std::string_view::npos) {
      out += letter;
    } else {
      out += hex("%", byte, 2);
    }
  }
  return out;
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

std::string counted(std::size_t count, std::string_view noun) {
  return std::to_string(count) + ' ' + std::string(noun) + (count == 1 ? "" : "s");
}

}  // namespace opweave::core
