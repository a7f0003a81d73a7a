// Draws that the random operators and dropout are made from.
#pragma once

#include "elementwise.hpp"

namespace opweave::common {

/// `op` is RandomUniform, from 0 to 1, or RandomNormal. The result is float64 if `dtype` is, else float32.
inline Value draw(Context& cx, const std::string& op, const Sizes& shape, DType dtype) {
  if (is_complex(dtype)) decline("does not draw complex numbers");
  const DType drawn = dtype == f64 ? f64 : f32;
  if (!shape.empty() && std::ranges::all_of(shape, &SymInt::known)) {
    return cx.op(op.c_str(), {}, {{"shape", shape}, {"dtype", drawn}});
  }
  return cx.op((op + "Like").c_str(), {weave::full(cx, shape, 0, f32)}, {{"dtype", drawn}});
}

inline Value draw_uniform(Context& cx, const Sizes& shape, DType dtype = f32) {
  return draw(cx, "RandomUniform", shape, dtype);
}

}  // namespace opweave::common
