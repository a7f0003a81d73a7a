// Activation functions.
#include "elementwise.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;

Value sigmoid(Value x) { return unary("Sigmoid", x); }

/// Whether a node's attribute can carry `number`: attributes are constants in float32, too coarse for float64.
bool fits_attribute(Value x, const Scalar& number) { return x.dtype() != f64 && number.is_literal(); }

// Formulas, which serve as expansions and where attributes do not do

Value leaky_formula(Value x, const Arg& slope) { return where(x > 0, x, x * slope); }
Value elu_formula(Value x, const Scalar& alpha, Value exponent) { return where(x > 0, x, expm1(exponent) * alpha); }
Value hard_sigmoid_formula(Value x, double alpha, double beta) { return clip(x * alpha + beta, 0.0, 1.0); }

// Rules

Value leaky_relu(Context& cx, Value x, const Scalar& slope) {
  if (!fits_attribute(x, slope)) return leaky_formula(x, slope);
  return cx.op("LeakyRelu", {x}, {{"alpha", slope.as<double>()}});
}

Value elu(Context& cx, Value x, const Scalar& alpha, const Scalar& scale, const Scalar& input_scale) {
  if (!fits_attribute(x, alpha) || !input_scale.is(1)) return elu_formula(x, alpha, x * input_scale) * scale;
  return cx.op("Elu", {x}, {{"alpha", alpha.as<double>()}}) * scale;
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

Value hardsigmoid(Context& cx, Value x) {
  if (!fits_attribute(x, 1.0 / 6)) return hard_sigmoid_formula(x, 1.0 / 6, 0.5);
  return cx.op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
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

// Expansions

/// Both are the usual formulas, node for node, which toolchains recognise and fuse.
Value expand_gelu(Context& cx, Value x) {
  if (cx.attribute("approximate").value_or<std::string_view>("none") == "none") {
    return x * (unary("Erf", x / std::numbers::sqrt2) + 1) * 0.5;
  }
  const Value inner = (x + cx.op("Pow", {x, like(x, 3)}) * 0.044715) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (tanh(inner) + 1);
}

double alpha_or(Context& cx, double fallback) { return cx.attribute("alpha").value_or(fallback); }

void add_expansions(Pack& pack) {
  const auto expand = [&](const char* op, Value (*body)(Context&, Value)) { pack.expansion(op, since(9), body); };
  expand("Relu", [](Context&, Value x) { return maximum(x, 0); });
  expand("Gelu", expand_gelu);
  expand("Sigmoid", [](Context&, Value x) { return 1 / (exp(-x) + 1); });
  expand("Swish", [](Context& cx, Value x) { return x * sigmoid(x * alpha_or(cx, 1)); });
  expand("Mish", [](Context&, Value x) { return x * tanh(unary("Softplus", x)); });
  expand("Softplus", [](Context&, Value x) { return unary("Relu", x) + log1p(exp(-abs(x))); });
  expand("Softsign", [](Context&, Value x) { return x / (abs(x) + 1); });
  expand("HardSwish", [](Context& cx, Value x) { return x * hardsigmoid(cx, x); });
  expand("HardSigmoid", [](Context& cx, Value x) {
    return hard_sigmoid_formula(x, alpha_or(cx, 0.2), cx.attribute("beta").value_or(0.5));
  });
  expand("LeakyRelu", [](Context& cx, Value x) { return leaky_formula(x, alpha_or(cx, 0.01)); });
  expand("Elu", [](Context& cx, Value x) { return elu_formula(x, alpha_or(cx, 1), x); });
  expand("Celu", [](Context& cx, Value x) { return elu(cx, x / alpha_or(cx, 1), 1, alpha_or(cx, 1), 1); });
  expand("Selu", [](Context& cx, Value x) {
    return elu(cx, x, alpha_or(cx, selu_alpha), cx.attribute("gamma").value_or(selu_scale), 1);
  });
  pack.expansion("PRelu", since(9), [](Context&, Value x, Value slope) { return leaky_formula(x, slope); });
}

}  // namespace

void add_activation(Pack& pack) {
  const std::initializer_list<std::pair<const char*, const char*>> single_nodes{
      {"relu", "Relu"}, {"silu", "Swish"}, {"mish", "Mish"}, {"hardswish", "HardSwish"}};
  for (const auto& [name, node] : single_nodes) {
    unary_op(pack, name).rule(since(9), [op = node](Context&, Value x) { return unary(op, x); });
  }
  const std::initializer_list<std::pair<const char*, Callback>> table{
      {"relu6(Tensor self)", [](Context&, Value x) { return clip(x, 0, 6); }},
      {"hardtanh(Tensor self, Scalar min_val=-1, Scalar max_val=1)",
       [](Context&, Value x, const Scalar& low, const Scalar& high) { return clip(x, like(x, low), like(x, high)); }},
      {"leaky_relu(Tensor self, Scalar negative_slope=0.01)", leaky_relu},
      {"prelu(Tensor self, Tensor weight)", prelu},
      {"_prelu_kernel(Tensor self, Tensor weight)", prelu_kernel},
      {"elu(Tensor self, Scalar alpha=1, Scalar scale=1, Scalar input_scale=1)", elu},
      {"selu(Tensor self)", selu},
      {"celu(Tensor self, Scalar alpha=1.)", celu},
      {R"(gelu(Tensor self, *, str approximate="none"))", gelu},
      {"glu(Tensor self, int dim=-1)", glu},
      {"hardsigmoid(Tensor self)", hardsigmoid},
      {"log_sigmoid(Tensor self)", formula(log_sigmoid)},
      {"softplus(Tensor self, Scalar beta=1, Scalar threshold=20)", softplus},
      {"threshold(Tensor self, Scalar threshold, Scalar value)", threshold},
      {"hardshrink(Tensor self, Scalar lambd=0.5)", hardshrink},
      {"softshrink(Tensor self, Scalar lambd=0.5)", softshrink}};
  for (const auto& [head, rule] : table) pack.op("aten::" + std::string(head) + " -> Tensor").rule(since(9), rule);
  pack.op("aten::log_sigmoid_forward(Tensor self) -> (Tensor output, Tensor buffer)")
      .rule(since(9),
            [](Context& cx, Value x) { return std::pair{log_sigmoid(x), cx.uses_result(1) ? exp(-abs(x)) : Value()}; });
  add_expansions(pack);
}

}  // namespace opweave::opset9
