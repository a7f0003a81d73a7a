// How PyTorch's attention masks map to ONNX's.
#pragma once

#include "layers.hpp"

namespace opweave::layers {

/// What is added to the scores. A bool mask is true where a query may look.
inline Value additive_mask(Context& cx, Value mask, DType dtype) {
  return mask.dtype() == boolean ? where(mask, cx.tensor(0, dtype), -infinity) : cx.cast(mask, dtype);
}

/// PyTorch gives zeros for a query that may look nowhere; a softmax gives NaN, and runtimes' Attention other things.
/// The test reads only the mask, so layers that share one share the test.
inline Value zero_blind_queries(Context& cx, Value result, Value mask) {
  const bool flags = mask.dtype() == boolean;
  const Value levels = flags ? cx.cast(mask, f32) : mask;
  const Value best = mask.rank() == 0 ? levels : weave::reduce(cx, "ReduceMax", levels, {-1}, true);
  const Value sees = best > (flags ? 0 : -infinity);
  const auto known = sees.elements();
  if (known && std::ranges::all_of(*known, [](const Arg& element) { return element.is(1); })) return result;
  return where(flags ? sees : sees | cx.op("IsNaN", {best}), result, 0);
}

}  // namespace opweave::layers
