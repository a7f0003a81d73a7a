// Expansions of GatherElements and GatherND.
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::gather_expansions {
namespace {

using namespace common;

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
    const Sizes batches = joined(part(shape, 0, batch), Sizes(rows.rank() - batch, 1));
    rows = rows + strided_positions(cx, batches, joined(part(strides_of(leading), 0, batch), Sizes(rows.rank(), 0)));
  }
  return pick(cx, weave::reshape(cx, x, joined({product(leading)}, part(shape, indexed))), 0, rows);
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("GatherElements", since(9), expand_gather_elements);
  pack.expansion("GatherND", since(9), expand_gather_nd);
}

}  // namespace opweave::opset9::gather_expansions
