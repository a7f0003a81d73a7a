// Sliding windows over the spatial axes of [batch, channels, ...], for convolution, pooling and im2col.
#pragma once

#include "layers.hpp"

namespace opweave::common {

/// Each member has one `Size` for each spatial axis.
template <class Size>
struct BasicWindows {
  std::vector<Size> kernel;
  std::vector<Size> strides;
  std::vector<Size> dilations;
  std::vector<Size> before;  ///< padding
  std::vector<Size> after;

  [[nodiscard]] std::int64_t axes() const { return std::ssize(kernel); }
  /// From a window's first element to its last.
  [[nodiscard]] Size extent(std::int64_t i) const { return ((kernel[i] - 1) * dilations[i]) + 1; }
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
  [[nodiscard]] std::vector<Size> pads() const { return joined(before, after); }
  /// `x` with zeros for its padding.
  [[nodiscard]] Value padded(Context& cx, Value x) const {
    return weave::pad(cx, x, joined({0, 0}, Sizes(before.begin(), before.end())),
                      joined({0, 0}, Sizes(after.begin(), after.end())));
  }
};

using Windows = BasicWindows<std::int64_t>;
/// Their geometry may follow a dynamic size.
using DynamicWindows = BasicWindows<SymInt>;

/// From PyTorch's arguments, in which no strides mean the kernel's sizes.
inline Windows windows_of(std::int64_t axes, const Ints& kernel, const Ints& strides, const Ints& padding,
                          const Ints& dilations = {1}) {
  return {per_axis(kernel, axes), per_axis(strides.empty() ? kernel : strides, axes), per_axis(dilations, axes),
          per_axis(padding, axes), per_axis(padding, axes)};
}

inline Value pad_spatial(Context& cx, Value x, const Ints& before, const Ints& after, const Scalar& value = 0) {
  return weave::pad(cx, x, sizes_of(joined({0, 0}, before)), sizes_of(joined({0, 0}, after)), "constant", value);
}

/// [batch, channels, kernel..., counts...], from the [count, kernel] positions along each spatial axis.
inline Value patches_at(Context& cx, Value x, const Values& positions) {
  const std::int64_t axes = std::ssize(positions);
  for (std::int64_t i = axes - 1; i >= 0; --i) x = pick(cx, x, i + 2, positions[i]);
  Ints order{0, 1};
  for (const std::int64_t first : {3, 2}) {
    for (std::int64_t i = 0; i < axes; ++i) order.push_back(first + (2 * i));
  }
  return weave::permute(cx, x, order);
}

/// The same for the first `counts` windows, with zeros for padding.
template <class Size>
Value patches(Context& cx, Value x, const BasicWindows<Size>& windows, const Sizes& counts) {
  Values positions;
  for (const SymInt& count : counts) positions.push_back(windows.positions(cx, std::ssize(positions), count));
  return patches_at(cx, windows.padded(cx, x), positions);
}

inline Value patches(Context& cx, Value x, const Windows& windows) {
  return patches(cx, x, windows, windows.counts(x));
}

/// Adds up overlapping windows along spatial axis `i`. They are [count, kernel] from `axis` on, and become `length`
/// elements there. Each element gathers what lies on it, so no scatter is needed.
inline Value add_windows(Context& cx, Value x, std::int64_t axis, const Windows& windows, std::int64_t i,
                         SymInt length) {
  const SymInt count = x.size(axis);
  const std::int64_t kernel = windows.kernel[i];
  const std::int64_t stride = windows.strides[i];
  const Value places = weave::iota(cx, length) + windows.before[i];
  const Value window = places / stride - iota_column(cx, ceil_div(SymInt(windows.extent(i)), stride));
  const Value offset = places - window * stride;
  const Value member = offset / windows.dilations[i];
  const Value exists =
      (window > -1) & (window < count) & (member < kernel) & equal(member * windows.dilations[i], offset);
  const Sizes shape = x.shape();
  const Value flat = weave::reshape(cx, x, joined(part(shape, 0, axis), {count * kernel}, part(shape, axis + 2)));
  const Value spared = weave::concat(cx, {flat, weave::full(cx, shape_with(flat, axis, {1}), 0, x.dtype())}, axis);
  return sum_over(cx, pick(cx, spared, axis, where(exists, window * kernel + member, count * kernel)), {axis});
}

}  // namespace opweave::common
