// The kernels by which resizing and sampling blend neighbouring elements.
#pragma once

#include "plugins/common/layers.hpp"

namespace opweave::common {

/// Along their last axis: the input elements that make up a sample, as whole floats, and their shares.
struct Taps {
  Value positions;
  Value weights;
};

/// Keys' cubic kernel.
inline Value cubic_kernel(Value distance, double a) {
  const Value inner = (distance * (a + 2) - (a + 3)) * distance * distance + 1;
  const Value outer = (((distance - 5) * distance + 8) * distance - 4) * a;
  return where(distance < 1, inner, where(distance < 2, outer, 0));
}

/// The last axis of `at` has size 1. Positions may lie outside the input.
inline Taps linear_taps(Context& cx, Value at) {
  const Value positions = cx.op("Floor", {at}) + Floats{0, 1};
  return {positions, 1 - cx.op("Abs", {positions - at})};
}

inline Taps cubic_taps(Context& cx, Value at) {
  const Value positions = cx.op("Floor", {at}) + Floats{-1, 0, 1, 2};
  return {positions, cubic_kernel(cx.op("Abs", {positions - at}), -0.75)};
}

}  // namespace opweave::common
