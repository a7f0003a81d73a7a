// What the rules that work along axes share.
#pragma once

#include <numeric>

#include "elementwise.hpp"

namespace opweave::common {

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

/// 0, 1, 2... along one axis of `x`, shaped to broadcast against it.
inline Value places_along(Context& cx, Value x, std::int64_t axis) {
  return along(cx, weave::iota(cx, x.size(axis)), x.axis(axis), x.rank());
}

inline Value as_vector(Context& cx, Value x) { return weave::reshape(cx, x, {x.numel()}); }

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

}  // namespace opweave::common
