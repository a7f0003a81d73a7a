// Writing by index: of elements, of rows, and as sums.
#pragma once

#include "plugins/common/shapes.hpp"

namespace opweave::opset9::scatter_formulas {

using namespace common;

/// One form of ScatterElements, with whatever it does to NaN. The axis is not negative.
inline Value scatter_node(Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                          std::string_view reduction = "none") {
  return cx.call("weave::scatter_node", {x, axis, indices, updates, reduction});
}

/// ScatterND, as a scatter of whole rows once the indexed axes are merged.
inline Value scatter_rows(Context& cx, Value x, Value coordinates, Value updates, std::string_view reduction) {
  const Sizes shape = x.shape();
  const Sizes leading = part(shape, 0, *coordinates.size(-1));
  const Sizes row = part(shape, std::ssize(leading));
  const Value rows = flatten(cx, coordinate_positions(cx, coordinates, leading));
  const Value table = weave::reshape(cx, x, joined({product(leading)}, row));
  const Value written = weave::reshape(cx, updates, joined(rows.shape(), row));
  return weave::reshape(cx, put_slices(cx, table, 0, rows, written, reduction), shape);
}

/// The reverse of `pick`: adds up the slices of `x` at their positions among `length`. From `axis` on, `x` has the axes
/// of `positions`.
inline Value sum_at(Context& cx, Value x, std::int64_t axis, Value positions, SymInt length) {
  const Sizes shape = x.shape();
  const auto with = [&](SymInt size) {
    return joined(part(shape, 0, axis), {size}, part(shape, axis + positions.rank()));
  };
  return put_slices(cx, weave::full(cx, with(length), 0, x.dtype()), axis,
                    weave::reshape(cx, positions, {positions.numel()}), weave::reshape(cx, x, with(positions.numel())),
                    "add");
}

}  // namespace opweave::opset9::scatter_formulas
