// Layer and RMS normalization as arithmetic.
#pragma once

#include "opset9/formulas/moments.hpp"

namespace opweave::opset9::normalization_formulas {

using namespace common;

inline Value affine(Context& cx, Value x, Parameter weight, Parameter bias) {
  if (weight) x = x * cx.cast(*weight, x.dtype());
  return bias ? x + cx.cast(*bias, x.dtype()) : x;
}

// Toolchains recognise this very sequence of nodes.
inline Value layer_norm_formula(Context& cx, Value x, const Ints& axes, Parameter weight, Parameter bias, double eps) {
  return cx.cast(affine(cx, Moments(cx, x, axes).normalized(eps), weight, bias), x.dtype());
}

inline Value root_mean_square(Context& cx, Value x, const Ints& axes, double eps) {
  return cx.op("Sqrt", {mean_over(cx, cx.op("Pow", {widened(cx, x), 2}), axes, true) + eps});
}

inline Value rms_norm_formula(Context& cx, Value x, const Ints& axes, Parameter weight, double eps) {
  return cx.cast(affine(cx, widened(cx, x) / root_mean_square(cx, x, axes, eps), weight, {}), x.dtype());
}

}  // namespace opweave::opset9::normalization_formulas
