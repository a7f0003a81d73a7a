// The block for ONNX's Reduce operators: ReduceSum takes its axes as an input from opset 13.
#include "plugins/common/reduction_blocks.hpp"

namespace opweave::opset10::reduce_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("ReduceSum"), since(13), "takes its axes as an input now, not as an attribute");
  pack.rule("weave::reduce", since(13), [](Context& cx, const std::string& op, Value x, Ints axes, bool keepdim) {
    if (op != "ReduceSum") decline("is for ReduceSum only");
    return reduce_with_axes_input(cx, op, x, std::move(axes), keepdim);
  });
}

}  // namespace opweave::opset10::reduce_blocks
