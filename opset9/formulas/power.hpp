// Powers of integers, by squaring.
#pragma once

#include "plugins/common/elementwise.hpp"
#include "plugins/common/iteration.hpp"

namespace opweave::opset9::power_formulas {

using namespace common;

inline Value power_by_squaring(Value base, std::int64_t exponent) {
  if (exponent == 0) return weave::full(base.context(), base.shape(), 1, base.dtype());
  if (exponent == 1) return base;
  const Value even_part = square(power_by_squaring(base, exponent / 2));
  return exponent % 2 == 0 ? even_part : even_part * base;
}

/// Takes (product, base, exponent) one binary digit of the exponent further.
inline Values squaring_step(Value /*index*/, const Values& state) {
  const Value half = state[2] / 2;
  return {where(state[2] > half * 2, state[0] * state[1], state[0]), square(state[1]), half};
}

/// Exact, and wrapping as in PyTorch. onnxruntime's Pow takes integers through doubles.
inline Value integer_power(Value base, Value exponent) {
  if (const auto known = known_integer(exponent); known && *known >= 0) return power_by_squaring(base, *known);
  // A negative power truncates to 0, except that of 1 or -1, for which only the exponent's parity counts.
  const Value negative = exponent < 0;
  Values state{like(base, 1), base, where(negative, exponent / 2 * 2 - exponent, exponent)};
  if (known_integer(base).value_or(1) % 2 == 0) {  // Its 64th power wraps to 0, so seven digits do, without a loop.
    state[2] = minimum(state[2], 64);
    for (int digit = 0; digit < 7; ++digit) state = squaring_step({}, state);
  } else {
    state = iterate(base.context(), 64, state, squaring_step, [](const Values& now) { return now[2] > 0; });
  }
  return where(negative & ~equal(abs(base), 1), 0, state[0]);
}

inline Value pow(Value base, Value exponent) {
  if (base.dtype() == boolean) return base | ~exponent;
  return is_integer(base.dtype()) ? integer_power(base, exponent) : base.context().op("Pow", {base, exponent});
}

}  // namespace opweave::opset9::power_formulas
