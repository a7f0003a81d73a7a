// Expansions of activation functions.
#include "opset9/formulas/activation.hpp"

namespace opweave::opset9::activation_expansions {
namespace {

using namespace common;
using namespace activation_formulas;

/// Both are the usual formulas, node for node, which toolchains recognise and fuse.
Value expand_gelu(Context& cx, Value x) {
  if (cx.attribute("approximate").value_or<std::string_view>("none") == "none") {
    return x * (unary("Erf", x / std::numbers::sqrt2) + 1) * 0.5;
  }
  const Value inner = (x + cx.op("Pow", {x, like(x, 3)}) * 0.044715) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x * 0.5 * (tanh(inner) + 1);
}

double alpha_or(Context& cx, double fallback) { return cx.attribute("alpha").value_or(fallback); }

}  // namespace

void add_to(Pack& pack) {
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

}  // namespace opweave::opset9::activation_expansions
