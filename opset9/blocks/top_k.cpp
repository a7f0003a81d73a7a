// The block for TopK. At opset 9 it finds the largest floats only, and k is an attribute.
#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::top_k_blocks {
namespace {

using namespace common;

using Ranked = std::pair<Value, Value>;

Ranked first_of(Context& cx, const Ranked& ranked, std::int64_t axis, SymInt k) {
  return {stretch(cx, ranked.first, axis, 0, k), stretch(cx, ranked.second, axis, 0, k)};
}

Ranked largest_floats(Context& cx, Value x, SymInt k, std::int64_t dim, bool largest) {
  if (!largest || !is_floating(x.dtype())) decline("finds the largest floats only");
  const std::int64_t axis = x.axis(dim);
  const Sizes shape = x.shape();
  if (k.is(0)) {
    const Sizes none = shape_with(x, axis, {0});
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
    x = weave::concat(cx, {x, weave::full(cx, shape_with(x, axis, {most}), -infinity, x.dtype())}, axis);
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

/// A bitonic network in a Loop, for an axis that nothing bounds, or a target without TopK. Sorted blocks are merged by
/// comparing mirrored places, then places half a span apart in ever smaller spans. Every comparison puts the winner
/// first, so one with a place past the end can be skipped, and the length need be no power of two.
Ranked by_sorting_network(Context& cx, Value x, SymInt k, std::int64_t axis, bool largest) {
  const SymInt length = x.size(axis);
  const Value places = weave::iota(cx, length);
  const Value two = cx.tensor(2, i64);
  const Values start{x, weave::expand(cx, along(cx, places, x.axis(axis), x.rank()), x.shape()), two, two};
  const Values sorted = loop_up_to(cx, weave::to_end, start, [&](Value, const Values& state) {
    const Value block = state[2];
    const Value span = state[3];
    const Value half = span / 2;
    const Value offsets = places - places / span * span;
    const Value steps = where(span < block, where(offsets < half, half, -half), span - 1 - offsets * 2);
    const Value partners = where(places + steps < length, places + steps, places);
    const Value rival = pick(cx, state[0], axis, partners);
    const Value rival_index = pick(cx, state[1], axis, partners);
    const Value ahead = largest ? rival > state[0] : rival < state[0];
    const Value behind = largest ? rival < state[0] : rival > state[0];
    const Value rival_wins = ahead | (~behind & (rival_index < state[1]));
    const Value swaps = common::differ(rival_wins, along(cx, steps < 0, x.axis(axis), x.rank()));
    const Value merging = span > 2;
    return NextState{{where(swaps, rival, state[0]), where(swaps, rival_index, state[1]),
                      where(merging, block, block * 2), where(merging, half, block * 2)},
                     merging | (block < length)};
  });
  return first_of(cx, {sorted[0], sorted[1]}, axis, k);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::top_k(Tensor x, SymInt k, int axis, bool largest) -> (Tensor, Tensor)")
      .rule(since(9), largest_floats)
      .rule(since(9), smallest_floats)
      .rule(since(9), integers_as_floats)
      .rule(since(9), by_sorting_network);
}

}  // namespace opweave::opset9::top_k_blocks
