// The error function's relatives, and the normal distribution.
#include "series.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;
using std::numbers::sqrt2;

/// erfcx(|x|), from which the tails come without the cancellation of 1 - erf.
Value scaled_tail(Value x) {
  const Value u = 4 / (abs(x) + 4);
  return series::erfcx(u) * u;
}

/// erfc(|x|)
Value tail(Value x) { return scaled_tail(x) * exp(-square(x)); }

Value erfc(Value x) { return where(x < 0, 2 - tail(x), tail(x)); }
Value erfcx(Value x) { return where(x < 0, exp(square(x)) * 2 - scaled_tail(x), scaled_tail(x)); }
Value ndtr(Value x) { return erfc(x / -sqrt2) * 0.5; }

Value log_ndtr(Value x) {
  const Value t = x / sqrt2;
  return where(x < 0, log(scaled_tail(t) * 0.5) - square(t), log1p(tail(t) * -0.5));
}

/// Taylor's series near 0, where 1 - erfc would cancel.
Value expand_erf(Value input) {
  const Value x = at_least_float32(input);
  Floats terms;
  double factor = 2 * std::numbers::inv_sqrtpi;
  for (int k = 0; k <= format_of(x.dtype()).digits / 4; ++k) {
    terms.push_back(factor / (2 * k + 1));
    factor /= -(k + 1);
  }
  return cast(where(abs(x) < 0.5, x * polynomial(square(x), terms), negate_if(x < 0, 1 - tail(x))), input.dtype());
}

/// erfinv(y), given also 1 - y^2, which keeps the digits that y loses near 1 and -1.
Value inverse_erf(Value y, Value complement) {
  const Value s = 3 - log(complement);
  return y * sqrt(s) * series::erfinv(minimum(log(s), series::erfinv.high));
}

Value erfinv(Value y) { return inverse_erf(y, (1 - y) * (1 + y)); }
Value ndtri(Value p) { return inverse_erf(p * 2 - 1, p * 4 * (1 - p)) * sqrt2; }

}  // namespace

void add_error_function(Pack& pack) {
  float_functions(pack, {{{"erfc", "special_erfc"}, erfc},
                         {{"special_erfcx"}, erfcx},
                         {{"erfinv", "special_erfinv"}, erfinv},
                         {{"special_ndtr"}, ndtr},
                         {{"special_log_ndtr"}, log_ndtr},
                         {{"special_ndtri"}, ndtri}});
  pack.expansion("Erf", since(9), formula(expand_erf));
}

}  // namespace opweave::opset9
