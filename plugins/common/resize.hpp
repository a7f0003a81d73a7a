// The building blocks for Upsample and Resize, whose input is [batch, channels, ...].
#pragma once

#include "layers.hpp"

namespace opweave::common {

/// A Resize node's scales: 1 for the batch and the channels, then `factors`.
inline Value all_scales(Context& cx, const Floats& factors) { return cx.tensor(joined({1.0, 1.0}, factors), f32); }

/// Resize's attributes from opset 11 on, for weave::repeat_elements.
inline Attributes repeating() {
  return {{"mode", "nearest"}, {"coordinate_transformation_mode", "asymmetric"}, {"nearest_mode", "floor"}};
}

/// The same for weave::interpolate.
inline Attributes interpolating(std::string_view mode, bool align_corners) {
  return {{"mode", mode},
          {"coordinate_transformation_mode", align_corners ? "align_corners" : "half_pixel"},
          {"cubic_coeff_a", mode == "cubic" ? Arg(-0.75) : Arg()}};
}

}  // namespace opweave::common
