// The tail of the error function.
#pragma once

#include "opset9/formulas/series.hpp"

namespace opweave::opset9::error_function_formulas {

using namespace common;

/// erfcx(|x|), from which the tails come without the cancellation of 1 - erf.
inline Value scaled_tail(Value x) {
  const Value u = 4 / (abs(x) + 4);
  return series::erfcx(u) * u;
}

/// erfc(|x|)
inline Value tail(Value x) { return scaled_tail(x) * exp(-square(x)); }

}  // namespace opweave::opset9::error_function_formulas
