// A rule for an ATen operator that opweave has none for, in standard ONNX operators.
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

Value sigmoid_backward(Context& /*cx*/, Value grad_output, Value output) { return grad_output * output * (1 - output); }

}  // namespace

OPWEAVE_PACK(pack, "gradients") {
  pack.op("aten::sigmoid_backward(Tensor grad_output, Tensor output) -> Tensor")
      .promotes("grad_output output")
      .rule(since(9), sigmoid_backward);
}
