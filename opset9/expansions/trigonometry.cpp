// Expansions of the trigonometric functions, which onnxruntime has only in float32.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::trigonometry_expansions {
namespace {

using namespace common;

/// The half-angle formula cancels near the zeros, where the double-angle one is exact.
Value expand_cos(Value x) {
  const Value by_half = 1 - square(sin(x * 0.5)) * 2;
  const Value by_double = sin(x * 2) / (sin(x) * 2);
  return where(abs(by_double) < 0.5, by_double, by_half);
}

/// Brings the angle below pi / 16, by reflecting it and halving it twice, and sums Gregory's series there.
Value expand_atan(Value x) {
  const Value steep = abs(x) > 1;
  Value slope = where(steep, 1 / x, x);
  for (int i = 0; i < 2; ++i) slope = slope / (sqrt(square(slope) + 1) + 1);
  Floats terms;
  for (int k = 0; k <= format_of(x.dtype()).digits / 5; ++k) terms.push_back((k % 2 == 0 ? 4.0 : -4.0) / (2 * k + 1));
  const Value angle = slope * polynomial(square(slope), terms);
  return where(steep, negate_if(x < 0, like(x, pi / 2)) - angle, angle);
}

/// Squares exp(x / 2) last, since exp(x) overflows a little before cosh does.
Value expand_cosh(Value x) {
  const Value root = exp(abs(x) * 0.5);
  return root * 0.5 * root + 0.5 / square(root);
}

/// For large arguments, whose squares may overflow, both inverse functions are log(2 x).
Value or_log_of_twice(Value x, Value moderate) { return where(x > 1e9, log(x) + std::numbers::ln2, moderate); }

Value expand_asinh(Value x) {
  const Value a = abs(x);
  return negate_if(x < 0, or_log_of_twice(a, log1p(a + square(a) / (sqrt(square(a) + 1) + 1))));
}

Value expand_acosh(Value x) { return or_log_of_twice(x, log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1))); }

}  // namespace

void add_to(Pack& pack) {
  const auto expand = [&](const char* op, Value (*function)(Value)) {
    pack.expansion(op, since(9),
                   [function](Context&, Value x) { return cast(function(at_least_float32(x)), x.dtype()); });
  };
  expand("Cos", expand_cos);
  expand("Tan", [](Value x) { return sin(x) / cos(x); });
  expand("Atan", expand_atan);
  expand("Asin", [](Value x) { return atan(x / sqrt((1 - x) * (1 + x))); });
  expand("Acos", [](Value x) { return atan(sqrt(1 - x) / sqrt(1 + x)) * 2; });
  expand("Cosh", expand_cosh);
  expand("Sinh", [](Value x) { return tanh(x) * unary("Cosh", x); });
  expand("Asinh", expand_asinh);
  expand("Acosh", expand_acosh);
  expand("Atanh", [](Value x) { return (log1p(x) - log1p(-x)) * 0.5; });
}

}  // namespace opweave::opset9::trigonometry_expansions
