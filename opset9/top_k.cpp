// The block for TopK. At opset 9 it finds the largest floats only, and k is an attribute.
#include "reduction.hpp"

namespace opweave::opset9 {
namespace {

using Ranked = std::pair<Value, Value>;

Ranked first_of(Context& cx, const Ranked& ranked, std::int64_t axis, SymInt k) {
  const auto head = [&](Value x) { return cx.assume_shape(weave::slice(cx, x, axis, 0, k), shape_with(x, axis, k)); };
  return {head(ranked.first), head(ranked.second)};
}

Ranked largest_floats(Context& cx, Value x, SymInt k, std::int64_t dim, bool largest) {
  if (!largest || !is_floating(x.dtype())) decline("finds the largest floats only");
  const std::int64_t axis = x.axis(dim);
  const Sizes shape = x.shape();
  if (k.is(0)) {
    const Sizes none = shape_with(x, axis, 0);
    return {weave::full(cx, none, 0, x.dtype()), weave::full(cx, none, 0, i64)};
  }
  if (product({shape.begin(), shape.begin() + axis}).lowest() < 1) {
    // onnxruntime divides by the number of rows before the axis, and dies if there are none.
    const auto [values, indices] = largest_floats(cx, weave::move_axis(cx, x, axis, 0), k, 0, true);
    return {weave::move_axis(cx, values, 0, axis), weave::move_axis(cx, indices, 0, axis)};
  }
  if (k.known()) {
    const Args results = cx.ops("TopK", 2, {x}, {{"axis", axis}, {"k", *k}});
    return {results[0].as<Value>(), results[1].as<Value>()};
  }
  // Take as many as k can ever be, from an axis that is padded to be that long.
  constexpr std::int64_t most_padding = 1 << 16;
  const std::int64_t most = std::min(k.highest(), x.size(axis).highest());
  if (x.size(axis).lowest() < most) {
    if (most > most_padding) decline("needs a bound on k or on the length of the axis that is known at export");
    x = weave::concat(cx, {x, weave::full(cx, shape_with(x, axis, most), -infinity, x.dtype())}, axis);
  }
  return first_of(cx, largest_floats(cx, x, most, axis, true), axis, k);
}

Ranked smallest_floats(Context& cx, Value x, SymInt k, std::int64_t axis, bool largest) {
  if (largest || !is_floating(x.dtype())) decline("finds the smallest floats only");
  const auto [values, indices] = weave::top_k(cx, -x, k, axis);
  return {-values, indices};
}

/// Floats hold 32 bits exactly, so wider integers are sorted by their low half and then, stably, by their high one.
Ranked integers_as_floats(Context& cx, Value x, SymInt k, std::int64_t axis, bool largest) {
  if (is_floating(x.dtype())) decline("is for integers");
  const auto order = [&](Value key, SymInt count) {
    return weave::top_k(cx, cx.cast(key, bytes_of(x.dtype()) < 4 ? f32 : f64), count, axis, largest).second;
  };
  Value indices;
  if (bytes_of(x.dtype()) < 8) {
    indices = order(x, k);
  } else {
    constexpr std::int64_t half = std::int64_t{1} << 32;
    const Value high = x / half;
    const Value by_low = order(x - high * half, x.size(axis));
    indices = weave::gather_elements(cx, by_low, axis, order(weave::gather_elements(cx, high, axis, by_low), k));
  }
  return {weave::gather_elements(cx, x, axis, indices), indices};
}

}  // namespace

void add_top_k(Pack& pack) {
  pack.op("weave::top_k(Tensor x, SymInt k, int axis, bool largest) -> (Tensor, Tensor)")
      .rule(since(9), largest_floats)
      .rule(since(9), smallest_floats)
      .rule(since(9), integers_as_floats);
}

}  // namespace opweave::opset9
