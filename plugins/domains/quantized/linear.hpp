// Linear quantization, as QuantizeLinear and DequantizeLinear where the target has them, else by their formulas.
#pragma once

#include <opweave/weave.hpp>

namespace opweave::quantized {

/// The real number that a level q stands for is (q - zero_point) * scale.
struct Grid {
  Value scale;       ///< any floating dtype
  Value zero_point;  ///< any integer dtype, and shaped like the scale; left out for 0
  /// With none, the scale has one element. Otherwise it is a vector along this axis.
  std::optional<std::int64_t> axis;
};

/// The levels that quantizing may give: those of `dtype` from `lowest` to `highest`.
struct Levels {
  DType dtype;
  std::int64_t lowest;
  std::int64_t highest;

  /// All those of an integer dtype of up to 32 bits.
  static Levels of(DType dtype);
  [[nodiscard]] bool holds(const Levels& other) const { return lowest <= other.lowest && other.highest <= highest; }
};

/// The grid for a whole tensor, from numbers or from tensors of one element.
Grid uniform_grid(Context& cx, const Arg& scale, const Arg& zero_point);

/// Whether a zero point is left out, or is known to be 0 throughout.
bool is_zero(Value zero_point);

/// round(x / scale) + zero_point, with halves to even, clamped to the levels.
Value quantize(Context& cx, Value x, const Grid& grid, const Levels& levels);

/// As float32.
Value dequantize(Context& cx, Value q, const Grid& grid);

/// The same for a grid with one entry for each run of `group` elements in row-major order. Its axis is not read.
Value quantize_groups(Context& cx, Value x, const Grid& grid, const Levels& levels, SymInt group);
Value dequantize_groups(Context& cx, Value q, const Grid& grid, SymInt group);

/// Declares the building block that these functions call.
void add_linear(Pack& pack);

}  // namespace opweave::quantized
