// The error function's relatives, and the normal distribution.
#include "opset9/formulas/error_function.hpp"

#include "opset9/formulas/series.hpp"

namespace opweave::opset9::error_function_rules {
namespace {

using namespace common;
using namespace error_function_formulas;

using std::numbers::sqrt2;

Value erfc(Value x) { return where(x < 0, 2 - tail(x), tail(x)); }
Value erfcx(Value x) { return where(x < 0, exp(square(x)) * 2 - scaled_tail(x), scaled_tail(x)); }
Value ndtr(Value x) { return erfc(x / -sqrt2) * 0.5; }

Value log_ndtr(Value x) {
  const Value t = x / sqrt2;
  return where(x < 0, log(scaled_tail(t) * 0.5) - square(t), log1p(tail(t) * -0.5));
}

/// erfinv(y), given also 1 - y^2, which keeps the digits that y loses near 1 and -1.
Value inverse_erf(Value y, Value complement) {
  const Value s = 3 - log(complement);
  return y * sqrt(s) * series::erfinv(minimum(log(s), series::erfinv.high));
}

Value erfinv(Value y) { return inverse_erf(y, (1 - y) * (1 + y)); }
Value ndtri(Value p) { return inverse_erf(p * 2 - 1, p * 4 * (1 - p)) * sqrt2; }

}  // namespace

void add_to(Pack& pack) {
  float_functions(pack, {{{"aten::erfc", "aten::special_erfc"}, erfc},
                         {{"aten::special_erfcx"}, erfcx},
                         {{"aten::erfinv", "aten::special_erfinv"}, erfinv},
                         {{"aten::special_ndtr"}, ndtr},
                         {{"aten::special_log_ndtr"}, log_ndtr},
                         {{"aten::special_ndtri"}, ndtri}});
}

}  // namespace opweave::opset9::error_function_rules
