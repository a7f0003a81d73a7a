// Activation functions.
#include <numbers>
#include <opweave/weave.hpp>

namespace opweave::opset9 {
namespace {

Value gelu(Context& cx, Value x, std::string_view approximate) {
  return cx.op("Gelu", {x}, {{"approximate", approximate}});
}

Value expand_gelu(Context& cx, Value x) {
  if (cx.attribute("approximate").value_or<std::string_view>("none") == "none") {
    return x * (cx.op("Erf", {x / std::numbers::sqrt2}) + 1) * 0.5;
  }
  const Value inner = (x + cx.op("Pow", {x, 3}) * 0.044715) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (cx.op("Tanh", {inner}) + 1);
}

Value softmax(Context& cx, Value x, std::int64_t dim, std::optional<DType> dtype) {
  return weave::softmax(cx, cx.cast(x, dtype.value_or(x.dtype())), dim);  // PyTorch converts the input, not the result
}

}  // namespace

void add_activation(Pack& pack) {
  pack.op("aten::relu(Tensor self) -> Tensor").rule(since(9), [](Context& cx, Value x) { return cx.op("Relu", {x}); });
  pack.op("aten::gelu(Tensor self, *, str approximate='none') -> Tensor").rule(since(9), gelu);
  pack.expansion("Gelu", since(9), expand_gelu);
  pack.op("aten::softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor").rule(since(9), softmax);
}

}  // namespace opweave::opset9
