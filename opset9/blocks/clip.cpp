// The block for Clip, whose bounds are attributes.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::clip_blocks {
namespace {

using namespace common;

/// Clip's bounds are float32 attributes here.
Value clip_by_attributes(Context& cx, Value x, const Scalar& low, const Scalar& high) {
  if (!is_floating(x.dtype()) || x.dtype() == f64 || !suits_clip(x, low, high)) return between(x, low, high);
  return cx.op("Clip", {x}, {{"min", like(x, low).number()}, {"max", like(x, high).number()}});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::clip(Tensor x, Any low, Any high) -> Tensor").rule(since(9), clip_by_attributes);
}

}  // namespace opweave::opset9::clip_blocks
