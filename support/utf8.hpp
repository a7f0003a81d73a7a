// Text as characters.
#pragma once

#include <boost/locale/utf.hpp>
#include <cstdint>
#include <string_view>

namespace opweave::impl {

struct Character {
  std::uint32_t code;
  std::string_view bytes;
  bool valid;
};

/// Removes the first character from `text`, or one byte if no well-formed character starts there.
inline Character take_character(std::string_view& text) {
  namespace utf = boost::locale::utf;
  const auto* end = text.begin();
  const utf::code_point code = utf::utf_traits<char>::decode(end, text.end());
  const bool valid = code != utf::illegal && code != utf::incomplete;
  const Character character{valid ? code : static_cast<unsigned char>(text[0]),
                            valid ? std::string_view(text.begin(), end) : text.substr(0, 1), valid};
  text.remove_prefix(character.bytes.size());
  return character;
}

inline bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (!take_character(text).valid) return false;
  }
  return true;
}

}  // namespace opweave::impl
