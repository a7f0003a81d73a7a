// Activation functions as arithmetic.
#pragma once

#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::activation_formulas {

using namespace common;

inline Value sigmoid(Value x) { return unary("Sigmoid", x); }

/// Whether a node's attribute can carry `number`: attributes are constants in float32, too coarse for float64.
inline bool fits_attribute(Value x, const Scalar& number) { return x.dtype() != f64 && number.is_literal(); }

// Formulas, which serve as expansions and where attributes do not do

inline Value leaky_formula(Value x, const Arg& slope) { return where(x > 0, x, x * slope); }
inline Value elu_formula(Value x, const Scalar& alpha, Value exponent) {
  return where(x > 0, x, expm1(exponent) * alpha);
}
inline Value hard_sigmoid_formula(Value x, double alpha, double beta) { return clip(x * alpha + beta, 0.0, 1.0); }

inline Value elu(Context& cx, Value x, const Scalar& alpha, const Scalar& scale, const Scalar& input_scale) {
  if (!fits_attribute(x, alpha) || !input_scale.is(1)) return elu_formula(x, alpha, x * input_scale) * scale;
  return cx.op("Elu", {x}, {{"alpha", alpha.as<double>()}}) * scale;
}

inline Value hardsigmoid(Context& cx, Value x) {
  if (!fits_attribute(x, 1.0 / 6)) return hard_sigmoid_formula(x, 1.0 / 6, 0.5);
  return cx.op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
}

}  // namespace opweave::opset9::activation_formulas
