// Expansions of Erf.
#include "opset9/formulas/error_function.hpp"

namespace opweave::opset9::error_function_expansions {
namespace {

using namespace common;
using namespace error_function_formulas;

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

}  // namespace

void add_to(Pack& pack) { pack.expansion("Erf", since(9), formula(expand_erf)); }

}  // namespace opweave::opset9::error_function_expansions
