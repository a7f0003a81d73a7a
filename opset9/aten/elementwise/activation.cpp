// Activation functions.
#include "opset9/formulas/activation.hpp"

#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::activation_rules {
namespace {

using namespace common;
using namespace activation_formulas;

Value leaky_relu(Context& cx, Value x, const Scalar& slope) {
  if (!fits_attribute(x, slope)) return leaky_formula(x, slope);
  return cx.op("LeakyRelu", {x}, {{"alpha", slope.as<double>()}});
}

Value selu(Context& cx, Value x) {
  if (!fits_attribute(x, selu_alpha)) return elu(cx, x, selu_alpha, selu_scale, 1);
  return cx.op("Selu", {x}, {{"alpha", selu_alpha}, {"gamma", selu_scale}});
}

/// ONNX's Celu is the same function only for a positive alpha.
Value celu(Context& cx, Value x, const Scalar& alpha) {
  if (!fits_attribute(x, alpha) || alpha.as<double>() < 0) return elu_formula(x, alpha, x / alpha);
  return cx.op("Celu", {x}, {{"alpha", alpha.as<double>()}});
}

Value gelu(Context& cx, Value x, std::string_view approximate) {
  if (approximate != "none" && approximate != "tanh") decline("the approximation must be 'none' or 'tanh'");
  return cx.op("Gelu", {x}, {{"approximate", approximate}});
}

Value softplus(Context&, Value x, const Scalar& beta, const Scalar& threshold) {
  const Value scaled = x * beta;
  return where(scaled > threshold, x, unary("Softplus", scaled) / beta);
}

Value log_sigmoid(Value x) { return -unary("Softplus", -x); }

Value prelu_kernel(Context& cx, Value x, Value slope) { return cx.op("PRelu", {x, slope}); }

/// One slope, or one for each channel of axis 1.
Value prelu(Context& cx, Value x, Value weight) {
  Sizes shape(static_cast<std::size_t>(x.rank() < 2 ? x.rank() : x.rank() - 1), 1);
  if (x.rank() >= 2) shape[0] = weight.numel();
  return prelu_kernel(cx, x, weave::reshape(cx, weight, shape));
}

Value glu(Context& cx, Value x, std::int64_t dim) {
  const SymInt half = x.size(dim) / 2;
  const Values parts = weave::split(cx, x, dim, {half, half});
  return parts[0] * sigmoid(parts[1]);
}

// These three pass a NaN on, unlike ONNX's ThresholdedRelu and Shrink.

Value threshold(Context&, Value x, const Scalar& limit, const Scalar& value) {
  return where(x <= like(x, limit), like(x, value), x);
}
Value hardshrink(Context&, Value x, const Scalar& lambda) { return where(abs(x) <= lambda, 0, x); }
Value softshrink(Context&, Value x, const Scalar& lambda) { return x - clip(x, -like(x, lambda), lambda); }

}  // namespace

void add_to(Pack& pack) {
  const std::initializer_list<std::pair<const char*, const char*>> single_nodes{
      {"aten::relu", "Relu"}, {"aten::silu", "Swish"}, {"aten::mish", "Mish"}, {"aten::hardswish", "HardSwish"}};
  for (const auto& [name, node] : single_nodes) {
    unary_op(pack, name).rule(since(9), [op = node](Context&, Value x) { return unary(op, x); });
  }
  const std::initializer_list<std::pair<const char*, Callback>> table{
      {"aten::relu6(Tensor self)", [](Context&, Value x) { return clip(x, 0, 6); }},
      {"aten::hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)",
       [](Context&, Value x, const Scalar& low, const Scalar& high) { return clip(x, like(x, low), like(x, high)); }},
      {"aten::leaky_relu(Tensor self, Scalar negative_slope=0.01)", leaky_relu},
      {"aten::prelu(Tensor self, Tensor weight)", prelu},
      {"aten::_prelu_kernel(Tensor self, Tensor weight)", prelu_kernel},
      {"aten::elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)", elu},
      {"aten::selu(Tensor self)", selu},
      {"aten::celu(Tensor self, Scalar alpha=1.)", celu},
      {R"(aten::gelu(Tensor self, *, str approximate="none"))", gelu},
      {"aten::glu(Tensor self, int dim=-1)", glu},
      {"aten::hardsigmoid(Tensor self)", hardsigmoid},
      {"aten::log_sigmoid(Tensor self)", formula(log_sigmoid)},
      {"aten::softplus(Tensor self, Scalar beta=1, Scalar threshold=20)", softplus},
      {"aten::threshold(Tensor self, Scalar threshold, Scalar value)", threshold},
      {"aten::hardshrink(Tensor self, Scalar lambd=0.5)", hardshrink},
      {"aten::softshrink(Tensor self, Scalar lambd=0.5)", softshrink}};
  for (const auto& [head, rule] : table) pack.op(std::string(head) + " -> Tensor").rule(since(9), rule);
  pack.op("aten::log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)")
      .rule(since(9),
            [](Context& cx, Value x) { return std::pair{log_sigmoid(x), cx.uses_result(1) ? exp(-abs(x)) : Value()}; });
}

}  // namespace opweave::opset9::activation_rules
