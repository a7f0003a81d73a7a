// One axis of an output, written as "boxes:0".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/numbers.hpp"

namespace opweave::impl {

struct OutputAxis {
  std::string_view output;
  std::int64_t axis = 0;  ///< a negative one counts from the end
};

inline std::optional<OutputAxis> output_axis(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto axis = parsed_number<std::int64_t>(text.substr(colon + 1));
  return axis ? std::optional(OutputAxis{text.substr(0, colon), *axis}) : std::nullopt;
}

}  // namespace opweave::impl
