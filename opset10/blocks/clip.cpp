// Clip, whose bounds are inputs from opset 11.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset10::clip_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Clip"), since(11), "its bounds are inputs now; older rules write them as attributes");
  pack.rule("weave::clip", since(11), [](Context& cx, Value x, const Scalar& low, const Scalar& high) {
    return suits_clip(x, low, high) ? cx.op("Clip", {x, low, high}) : between(x, low, high);
  });
}

}  // namespace opweave::opset10::clip_blocks
