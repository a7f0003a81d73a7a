// The blocks that keep an empty batch away from a recurrent layer.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::recurrent_blocks {
namespace {

using namespace common;

Value pad_batch(Context& cx, Value x, std::int64_t axis) {
  Sizes after(x.rank(), 0);
  after[axis] = 1;
  return weave::pad(cx, x, Sizes(x.rank(), 0), after);
}

Value unpad_batch(Context& cx, Value y, std::int64_t axis, Value x, std::int64_t batch_axis) {
  const SymInt batch = x.size(batch_axis);
  const Value rows = weave::slice(cx, y, axis, 0, (y.size(axis) - batch).is(1) ? SymInt(-1) : batch);
  return cx.assume_shape(rows, common::shape_with(y, axis, {batch}));
}

}  // namespace

void add_to(Pack& pack) {
  // The first may add rows of zeros, and leaves at least one row. The second keeps as many rows of `y` as `x` has.
  pack.op("weave::pad_batch(Tensor x, int axis) -> Tensor").rule(since(9), pad_batch);
  pack.op("weave::unpad_batch(Tensor y, int axis, Tensor x, int batch_axis) -> Tensor").rule(since(9), unpad_batch);
}

}  // namespace opweave::opset9::recurrent_blocks
