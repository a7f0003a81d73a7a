// What the normalizations share.
#pragma once

#include "plugins/common/layers.hpp"

namespace opweave::common {

using Parameter = std::optional<Value>;

/// The statistics of `x` over some axes, which are kept. They are in float32 at least.
struct Moments {
  Value mean;
  Value centered;
  Value variance;  ///< biased

  Moments(Context& cx, Value x, const Ints& axes)
      : mean(mean_over(cx, widened(cx, x), axes, true)),
        centered(widened(cx, x) - mean),
        variance(mean_over(cx, cx.op("Pow", {centered, 2}), axes, true)) {}

  [[nodiscard]] Value deviation(double eps) const { return mean.context().op("Sqrt", {variance + eps}); }
  [[nodiscard]] Value normalized(double eps) const { return centered / deviation(eps); }
};

/// A 16-bit input may come with float32 parameters, where ONNX wants one dtype.
inline DType parameter_dtype(Value x, std::initializer_list<Parameter> parameters) {
  DType dtype = x.dtype();
  for (const Parameter& parameter : parameters) {
    if (parameter) dtype = promote(dtype, parameter->dtype());
  }
  return dtype;
}

inline Value or_full(Context& cx, Parameter parameter, const Sizes& shape, int value, DType dtype) {
  return parameter ? cx.cast(*parameter, dtype) : weave::full(cx, shape, value, dtype);
}

inline Value scale_channels(Context& cx, Value x, Parameter weight, Parameter bias) {
  if (weight) x = x * per_channel(cx, *weight, x);
  return bias ? x + per_channel(cx, *bias, x) : x;
}

/// Normalizes each channel of each sample by its own statistics.
inline Value normalize_instances(Context& cx, Value x, Parameter weight, Parameter bias, double eps) {
  const DType dtype = parameter_dtype(x, {weight, bias});
  const Sizes channels{x.size(1)};
  const Value y =
      cx.op("InstanceNormalization",
            {cx.cast(x, dtype), or_full(cx, weight, channels, 1, dtype), or_full(cx, bias, channels, 0, dtype)},
            {{"epsilon", eps}});
  return cx.cast(y, x.dtype());
}

}  // namespace opweave::common
