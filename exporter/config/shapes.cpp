#include "exporter/config/shapes.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <format>
#include <opweave/config.hpp>

#include "support/text.hpp"
#include "support/utf8.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view digits = "0123456789";

/// Characters beyond ASCII that pass for digits, punctuation or spaces.
constexpr auto lookalikes = std::to_array<std::pair<std::uint32_t, std::uint32_t>>({
    {0x80, 0xBF},        // the no-break space, superscripts
    {0xD7, 0xD7},        // the multiplication sign
    {0x660, 0x66C},      // Arabic digits
    {0x6F0, 0x6F9},      // Persian digits
    {0x966, 0x96F},      // Devanagari digits
    {0x9E6, 0x9EF},      // Bengali digits
    {0xE50, 0xE59},      // Thai digits
    {0x2000, 0x2BFF},    // spaces, dashes, curly quotes, signs and circled digits
    {0x3000, 0x3003},    // the ideographic space and comma
    {0xFEFF, 0xFF20},    // full-width digits and punctuation
    {0x1D7CE, 0x1D7FF},  // mathematical digits
});

std::string_view without_quotes(std::string_view text) {
  text = trim(text);
  const bool quoted = (text.starts_with('"') || text.starts_with('\'')) && text.find(text[0], 1) == text.size() - 1;
  return quoted ? trim(text.substr(1, text.size() - 2)) : text;
}

/// A word, or a formula such as "2*b" or "past + 1".
bool is_name(std::string_view size) {
  const auto is_letter = [](unsigned char byte) { return std::isalpha(byte) != 0 || byte == '_' || byte >= 0x80; };
  const auto paired = [&](char open, char close) {
    return std::ranges::count(size, open) == std::ranges::count(size, close);
  };
  if (std::ranges::none_of(size, is_letter) || size.find_first_of("=;\"'`{}\n") != nowhere) return false;
  if (!paired('(', ')') || !paired('[', ']') || std::string_view("+-.").find(size[0]) != nowhere) return false;
  const std::size_t after_number = size.find_first_not_of("0123456789 ");
  return after_number == 0 || std::string_view("*+-/_").find(size[after_number]) != nowhere;
}

std::string parse_size(std::string_view size, std::string_view input) {
  const auto mistake = [&](std::string_view why) {
    return ConfigError(cat("'", size, "' in the shape of '", input, "' ", why));
  };
  for (std::string_view rest = size; !rest.empty();) {
    const Character character = take_character(rest);
    if (!character.valid) throw mistake("is not UTF-8");
    const auto holds = [&](const auto& range) {
      return range.first <= character.code && character.code <= range.second;
    };
    if (std::ranges::any_of(lookalikes, holds)) {
      throw mistake(
          std::format("holds U+{:04X}, which is not ASCII: type plain digits, commas and spaces", character.code));
    }
  }
  constexpr auto placeholders = std::to_array<std::string_view>({"-1", "?", "*", "None", "none", "null", "NULL"});
  if (std::ranges::count(placeholders, size) > 0) {
    throw mistake("is no size: give a dynamic dimension a name, such as batch");
  }
  if (std::int64_t number = 0; size.find_first_not_of(digits) == nowhere &&
                               std::from_chars(size.begin(), size.end(), number).ec == std::errc()) {
    return cat(number);
  }
  if (!is_name(size)) throw mistake("is no size: give a whole number to fix one, or a word to name a dynamic one");
  return std::string(size);
}

}  // namespace

std::vector<std::string> parse_sizes(std::string_view text, std::string_view input) {
  text = without_quotes(text);
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.find(')') == text.size() - 1)) {
    text = trim(text.substr(1, text.size() - 2));
  }
  std::vector<std::string> sizes;
  while (!text.empty()) {
    const std::size_t comma = std::min(text.find(','), text.size());
    sizes.push_back(parse_size(without_quotes(text.substr(0, comma)), input));
    text.remove_prefix(std::min(comma + 1, text.size()));
  }
  return sizes;
}

}  // namespace opweave::impl
