// One axis of an output, written as "boxes:0".
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace opweave::impl {

struct OutputAxis {
  std::string_view output;
  std::int64_t axis = 0;  ///< a negative one counts from the end
};

inline std::optional<OutputAxis> output_axis(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  OutputAxis found{text.substr(0, colon)};
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), found.axis);
  return error == std::errc() && end == text.end() ? std::optional(found) : std::nullopt;
}

}  // namespace opweave::impl
