// The block for Dropout.
#include "plugins/common/random_draws.hpp"

namespace opweave::opset9::dropout_blocks {
namespace {

using namespace common;

/// Dropout drops nothing in a runtime here, so its mask is drawn by hand, in the data's dtype as opset 9 defines it.
std::pair<Value, Value> drop_by_float_mask(Context& cx, Value x, double ratio) {
  const Value mask = cast(draw_uniform(cx, x.shape()) >= ratio, x.dtype());
  return {x * (mask / (1 - ratio)), cast(mask, boolean)};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::dropout(Tensor x, float ratio) -> (Tensor, Tensor)").rule(since(9), drop_by_float_mask);
}

}  // namespace opweave::opset9::dropout_blocks
