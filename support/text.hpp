// Small string helpers that are cheap to compile.
#pragma once

#include <concepts>
#include <opweave/dtype.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opweave::impl {

inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, DType dtype) { out += name_of(dtype); }
template <std::integral T>
void append(std::string& out, T number) {
  if constexpr (std::same_as<T, char>) {
    out += number;
  } else {
    out += std::to_string(number);
  }
}

/// Strings, integers and dtypes, joined.
template <class... Parts>
std::string cat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string_view trim(std::string_view text);
/// The pieces between any of `separators`, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
/// The candidate that `word` most likely misspells, or "".
std::string nearest(std::string_view word, const std::vector<std::string>& candidates);
/// "; did you mean 'x'?", or "".
std::string suggestion(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace opweave::impl
