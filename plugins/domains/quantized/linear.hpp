// Linear quantization, as QuantizeLinear and DequantizeLinear where the target has them, else by their formulas.
#pragma once

#include "plugins/common/layers.hpp"

namespace opweave::quantized {

using common::clamped;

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

/// The grid with one entry for each position along an axis.
Grid channel_grid(Context& cx, Value scales, std::optional<Value> zero_points, std::int64_t axis);

/// Whether a zero point is left out, or is known to be 0 throughout.
bool is_zero(Value zero_point);

/// Whether `x` is a weight or another constant, or is computed from those alone.
bool is_fixed(Context& cx, Value x);

/// The least and the greatest element over some axes, which are kept, with 0 counted in.
struct Extent {
  Value least;
  Value greatest;

  Extent(Context& cx, Value x, const Ints& axes);
  static Extent of_all(Context& cx, Value x) { return {cx, weave::reshape(cx, x, {-1}), {0}}; }
  [[nodiscard]] Value magnitude() const { return least.context().op("Max", {-least, greatest}); }
};

/// round(x / scale) + zero_point, with halves to even, clamped to the levels.
Value quantize(Context& cx, Value x, const Grid& grid, const Levels& levels);

/// As float32.
Value dequantize(Context& cx, Value q, const Grid& grid);

/// The real numbers on the grid that are nearest to `x`, as float32. The zero point may have a fraction.
Value round_to_grid(Context& cx, Value x, const Grid& grid, const Levels& levels);

/// For a grid that is shaped like `q`, but has one entry for each `block` elements along its axis. Declines unless the
/// target has one node for that.
Value dequantize_blocks(Context& cx, Value q, const Grid& grid, std::int64_t block);

/// These two are for a grid with one entry for each run of `group` elements in row-major order. Its axis is not read.
Value quantize_groups(Context& cx, Value x, const Grid& grid, const Levels& levels, SymInt group);
Value dequantize_groups(Context& cx, Value q, const Grid& grid, SymInt group);

/// Declares the building block that these functions call.
void add_linear(Pack& pack);

}  // namespace opweave::quantized
