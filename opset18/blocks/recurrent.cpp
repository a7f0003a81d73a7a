// Recurrent layers.
#include "plugins/common/shapes.hpp"

namespace opweave::opset18::recurrent_blocks {
namespace {

using namespace common;

Value size_as_vector(Context& cx, Value x, std::int64_t axis) {
  return cx.op("Shape", {x}, {{"start", axis}, {"end", axis + 1}});
}

/// Pad has axes now, so that one node gives its amounts: 0 to the power of a size is 1 only if that size is 0.
Value pad_batch(Context& cx, Value x, std::int64_t axis) {
  const Value amounts = cx.op("Pow", {cx.ints({0, 0}), size_as_vector(cx, x, axis)});
  return cx.op("Pad", {x, amounts, Value(), cx.ints(axis)}, {{"mode", "constant"}});
}

Value unpad_batch(Context& cx, Value y, std::int64_t axis, Value x, std::int64_t batch_axis) {
  const Value rows = cx.op("Slice", {y, cx.ints(0), size_as_vector(cx, x, batch_axis), cx.ints(axis)});
  return cx.assume_shape(rows, common::shape_with(y, axis, {x.size(batch_axis)}));
}

}  // namespace

void add_to(Pack& pack) {
  pack.rule("weave::pad_batch", since(18), pad_batch);
  pack.rule("weave::unpad_batch", since(18), unpad_batch);
}

}  // namespace opweave::opset18::recurrent_blocks
