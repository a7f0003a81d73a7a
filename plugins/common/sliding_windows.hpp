// Sliding windows over the spatial axes of [batch, channels, ...], for convolution, pooling and im2col.
#pragma once

#include "layers.hpp"

namespace opweave::common {

/// Each member has one number for each spatial axis.
struct Windows {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints before;  ///< padding
  Ints after;

  [[nodiscard]] std::int64_t axes() const { return std::ssize(kernel); }
  /// From a window's first element to its last.
  [[nodiscard]] std::int64_t extent(std::int64_t i) const { return ((kernel[i] - 1) * dilations[i]) + 1; }
  [[nodiscard]] SymInt count(std::int64_t i, SymInt length) const {
    return (length + (before[i] + after[i] - extent(i))) / strides[i] + 1;
  }
  [[nodiscard]] Sizes counts(Value x) const {
    Sizes result;
    for (std::int64_t i = 0; i < axes(); ++i) result.push_back(count(i, x.size(i + 2)));
    return result;
  }
  /// [count, kernel]: where each window's elements lie along one padded axis.
  [[nodiscard]] Value positions(Context& cx, std::int64_t i, SymInt windows) const {
    return iota_column(cx, windows) * strides[i] + weave::iota(cx, kernel[i]) * dilations[i];
  }
  [[nodiscard]] Ints pads() const { return joined(before, after); }
};

/// From PyTorch's arguments, in which no strides mean the kernel's sizes.
inline Windows windows_of(std::int64_t axes, const Ints& kernel, const Ints& strides, const Ints& padding,
                          const Ints& dilations = {1}) {
  return {per_axis(kernel, axes), per_axis(strides.empty() ? kernel : strides, axes), per_axis(dilations, axes),
          per_axis(padding, axes), per_axis(padding, axes)};
}

inline Value pad_spatial(Context& cx, Value x, const Ints& before, const Ints& after, const Scalar& value = 0) {
  return weave::pad(cx, x, sizes_of(joined({0, 0}, before)), sizes_of(joined({0, 0}, after)), "constant", value);
}

/// [batch, channels, kernel..., counts...]: the elements of every window, with zeros for padding.
inline Value patches(Context& cx, Value x, const Windows& windows) {
  const Sizes counts = windows.counts(x);
  x = pad_spatial(cx, x, windows.before, windows.after);
  for (std::int64_t i = windows.axes() - 1; i >= 0; --i) x = pick(cx, x, i + 2, windows.positions(cx, i, counts[i]));
  Ints order{0, 1};
  for (const std::int64_t first : {3, 2}) {
    for (std::int64_t i = 0; i < windows.axes(); ++i) order.push_back(first + (2 * i));
  }
  return weave::permute(cx, x, order);
}

}  // namespace opweave::common
