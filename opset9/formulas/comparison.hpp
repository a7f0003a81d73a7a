// Tests for infinities.
#pragma once

#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::comparison_formulas {

using namespace common;

inline Value everywhere(Value x, bool answer) { return weave::full(x.context(), x.shape(), answer, boolean); }

// These two compare with the largest finite number, since some toolchains cannot hold an infinite constant.
inline Value is_positive_infinity(Value x) { return x > format_of(x.dtype()).largest(); }
inline Value is_negative_infinity(Value x) { return x < -format_of(x.dtype()).largest(); }

}  // namespace opweave::opset9::comparison_formulas
