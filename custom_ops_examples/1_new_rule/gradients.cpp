// A rule for an ATen operator that opweave has none for, in standard ONNX operators.
#include <cmath>
#include <numbers>
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

Value gelu_backward(Context& cx, Value grad, Value x) {
  const Value cumulative = (cx.op("Erf", {x / std::numbers::sqrt2}) + 1) * 0.5;
  const Value density = cx.op("Exp", {x * x * -0.5}) / std::sqrt(2 * std::numbers::pi);
  return grad * (cumulative + x * density);
}

}  // namespace

OPWEAVE_PACK(pack, "gradients") {
  pack.op("aten::infinitely_differentiable_gelu_backward(Tensor grad, Tensor self) -> Tensor")
      .promotes("grad self")
      .rule(since(9), gelu_backward);
}
