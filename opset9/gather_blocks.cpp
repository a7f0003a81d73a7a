// The building blocks that read by index, and stand-ins for the ONNX operators behind them.
#include "layout.hpp"

namespace opweave::opset9 {
namespace {

using namespace layout;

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

Value expand_gather_elements(Context& cx, Value x, Value indices) {
  const auto axis = cx.attribute("axis").value_or<std::int64_t>(0);
  const Value positions = element_positions(cx, x, axis, weave::wrap_indices(cx, indices, x.size(axis)));
  return cx.assume_shape(pick(cx, flatten(cx, x), 0, positions), indices.shape());
}

Value expand_gather_nd(Context& cx, Value x, Value coordinates) {
  const auto batch = cx.attribute("batch_dims").value_or<std::int64_t>(0);
  const std::int64_t indexed = batch + *coordinates.size(-1);
  const Sizes shape = x.shape();
  const Sizes leading = part(shape, 0, indexed);
  Value rows = coordinate_positions(cx, coordinates, part(leading, batch));
  if (batch > 0) {
    const Sizes batches = join({part(shape, 0, batch), Sizes(rows.rank() - batch, 1)});
    rows = rows + strided_positions(cx, batches, join({part(strides_of(leading), 0, batch), Sizes(rows.rank(), 0)}));
  }
  return pick(cx, weave::reshape(cx, x, join({{product(leading)}, part(shape, indexed)})), 0, rows);
}

}  // namespace

void add_gather_blocks(Pack& pack) {
  pack.op("weave::wrap_indices(Tensor indices, SymInt length) -> Tensor").rule(since(9), wrap_indices);
  pack.op("weave::take(Tensor x, int axis, Tensor indices) -> Tensor").rule(since(9), take_wrapped);
  pack.op("weave::gather_elements(Tensor x, int axis, Tensor indices) -> Tensor").rule(since(9), gather_elements);
  pack.expansion("GatherElements", since(9), expand_gather_elements);
  pack.expansion("GatherND", since(9), expand_gather_nd);
}

}  // namespace opweave::opset9
