// Dropout's mask is bool from opset 10, and from 12 a runtime can be told to drop.
#include "plugins/common/random_draws.hpp"

namespace opweave::opset10::dropout_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Dropout"), since(10), "its mask is bool now; older rules expect the data's dtype");
  pack.blacklist(source_op("weave::dropout"), since(10), "the older rule keeps its mask in the data's dtype");
  pack.rule("weave::dropout", since(10), [](Context& cx, Value x, double ratio) {
    const Value kept = draw_uniform(cx, x.shape()) >= ratio;
    return std::pair{x * where(kept, like(x, 1 / (1 - ratio)), 0), kept};
  });

  pack.blacklist(onnx_op("Dropout"), since(12), "its ratio is an input now; older rules write it as an attribute");
  pack.rule("weave::dropout", since(12), [](Context& cx, Value x, double ratio) {
    return Arg::tuple(cx.ops("Dropout", 2, {x, cx.tensor(ratio, f32), cx.tensor(true)}));
  });
}

}  // namespace opweave::opset10::dropout_blocks
