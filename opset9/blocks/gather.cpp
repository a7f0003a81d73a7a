// The building blocks that read by index.
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::gather_blocks {
namespace {

using namespace common;

Value wrap_indices(Context& cx, Value indices, SymInt length) {
  indices = cx.cast(indices, i64);
  if (indices.rank() == 0 && indices.number()) return cx.tensor(wrap_position(cx.to_size(indices), length), i64);
  const auto not_negative = [](const Arg& index) { return index.as<SymInt>().lowest() >= 0; };
  if (const auto known = indices.elements(); known && std::ranges::all_of(*known, not_negative)) return indices;
  return where(indices < 0, indices + length, indices);
}

Value take_wrapped(Context& cx, Value x, std::int64_t axis, Value indices) {
  return pick(cx, x, axis, weave::wrap_indices(cx, indices, x.size(axis)));
}

Value gather_elements(Context& cx, Value x, std::int64_t axis, Value indices) {
  axis = x.axis(axis);
  // Runtimes disagree on indices that are smaller than the data off the axis.
  for (std::int64_t other = 0; other < x.rank(); ++other) {
    const SymInt size = indices.size(other);
    if (other != axis && (x.size(other) - size).lowest() > 0) x = weave::slice(cx, x, other, 0, size);
  }
  return cx.op("GatherElements", {x, indices}, {{"axis", axis}});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::wrap_indices(Tensor indices, SymInt length) -> Tensor").rule(since(9), wrap_indices);
  pack.op("weave::take(Tensor x, int axis, Tensor indices) -> Tensor").rule(since(9), take_wrapped);
  pack.op("weave::gather_elements(Tensor x, int axis, Tensor indices) -> Tensor").rule(since(9), gather_elements);
}

}  // namespace opweave::opset9::gather_blocks
