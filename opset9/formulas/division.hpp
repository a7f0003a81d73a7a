// Remainders.
#pragma once

#include "plugins/common/elementwise.hpp"
#include "plugins/common/iteration.hpp"

namespace opweave::opset9::division_formulas {

using namespace common;

/// With the dividend's sign. Integers avoid Mod, which onnxruntime computes through doubles when fmod=1.
inline Value fmod(Value a, Value b) {
  return is_floating(a.dtype()) ? a.context().op("Mod", {a, b}, {{"fmod", 1}}) : a - a / b * b;
}

/// Whether the truncated quotient, which left `rest`, lies above the floored one.
inline Value overshoots(Value rest, Value b) {
  if (const auto known = known_scalar(b)) return *known < 0 ? rest > 0 : rest < 0;
  return ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
}

inline Value remainder_from_fmod(Value a, Value b) {
  const Value rest = fmod(a, b);
  return where(overshoots(rest, b), rest + b, rest);
}

}  // namespace opweave::opset9::division_formulas
