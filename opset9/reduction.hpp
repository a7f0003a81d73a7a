// What the rules that work along axes share.
#pragma once

#include <numeric>

#include "elementwise.hpp"

namespace opweave::opset9 {

using elementwise::at_least_float32;
using elementwise::infinity;
using elementwise::not_a_number;

/// An `int[]? dim` argument.
using Dims = std::optional<Ints>;

inline Ints every_axis(Value x) {
  Ints axes(static_cast<std::size_t>(x.rank()));
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// The axes that a reduction's `dim` names: all of them if it is none or empty, and none at rank 0.
inline Ints reduced_axes(Value x, const Dims& dims) {
  return !dims || dims->empty() || (x.has_rank() && x.rank() == 0) ? every_axis(x) : *dims;
}

/// How many elements meet in each result.
inline SymInt reduced_count(Value x, const Ints& axes) {
  SymInt count = 1;
  for (const std::int64_t axis : axes) count = count * x.size(axis);
  return count;
}

/// The shape of `x`, with another size along one axis.
inline Sizes shape_with(Value x, std::int64_t axis, SymInt size) {
  Sizes shape = x.shape();
  shape[static_cast<std::size_t>(x.axis(axis))] = size;
  return shape;
}

/// A vector, shaped to broadcast along one axis of `x`.
inline Value laid_along(Context& cx, Value vector, Value x, std::int64_t axis) {
  Ints after(static_cast<std::size_t>(x.rank() - 1 - x.axis(axis)));
  std::iota(after.begin(), after.end(), 1);
  return weave::unsqueeze(cx, vector, after);
}

/// 0, 1, 2... along one axis of `x`, shaped to broadcast against it.
inline Value places_along(Context& cx, Value x, std::int64_t axis) {
  return laid_along(cx, weave::iota(cx, x.size(axis)), x, axis);
}

inline Value take_along(Context& cx, Value x, std::int64_t axis, Value indices) {
  return cx.op("Gather", {x, indices}, {{"axis", x.axis(axis)}});
}

inline Value as_vector(Context& cx, Value x) { return weave::reshape(cx, x, {x.numel()}); }

inline Value sum_over(Context& cx, Value x, const Ints& axes, bool keepdim = false) {
  return weave::reduce(cx, "ReduceSum", x, axes, keepdim);
}

/// How many of the flags are set, as int64.
inline Value count_over(Context& cx, Value flags, const Ints& axes, bool keepdim = false) {
  return sum_over(cx, cx.cast(flags, i64), axes, keepdim);
}

/// The input of a sum or a product, in the dtype of its result: integers and bools add up as int64.
inline Value accumulated(Context& cx, Value x, std::optional<DType> dtype) {
  return cx.cast(x, dtype.value_or(is_floating(x.dtype()) ? x.dtype() : i64));
}

/// `x` where it is finite, and 0 elsewhere: a shift that makes no NaN of an infinity.
inline Value finite_or_zero(Context& cx, Value x) { return where(cx.op("Abs", {x}) < infinity, x, 0); }

/// The first place of the largest or smallest element. What it makes of NaN is up to the runtime.
inline Value place_of_extreme(Context& cx, Value x, std::int64_t axis, bool largest, bool keepdim) {
  return cx.op(largest ? "ArgMax" : "ArgMin", {x}, {{"axis", x.axis(axis)}, {"keepdims", keepdim ? 1 : 0}});
}

}  // namespace opweave::opset9
