// Convolution, as a Conv node or as a matrix product.
#pragma once

#include "plugins/common/convolution.hpp"
#include "plugins/common/sliding_windows.hpp"

namespace opweave::opset9::convolution_formulas {

using namespace common;

using Bias = std::optional<Value>;

inline DynamicWindows windows_of_weight(Value weight, const Sizes& strides, const Sizes& padding,
                                        const Sizes& dilations) {
  const std::int64_t axes = weight.rank() - 2;
  return {sizes_from(weight, 2), per_axis(strides, axes), per_axis(dilations, axes), per_axis(padding, axes),
          per_axis(padding, axes)};
}

/// [batch, groups, a group's channels times the kernel's elements, windows], for the first `counts` windows.
inline Value columns_of(Context& cx, Value x, const DynamicWindows& windows, const Sizes& counts, SymInt groups) {
  const Sizes shape{x.size(0), groups, x.size(1) / groups * product(windows.kernel), product(counts)};
  return weave::reshape(cx, patches(cx, x, windows, counts), shape);
}

/// Exact for integers and float64, for which Conv has no kernel.
inline Value conv_by_matmul(Context& cx, Value x, Value weight, Bias bias, const DynamicWindows& windows,
                            SymInt groups) {
  const Sizes counts = windows.counts(x);
  const Value rows = weave::reshape(cx, weight, {groups, weight.size(0) / groups, product(sizes_from(weight, 1))});
  const Value y = weave::reshape(cx, matmul(cx, rows, columns_of(cx, x, windows, counts, groups)),
                                 joined({x.size(0), weight.size(0)}, counts));
  return bias ? y + per_channel(cx, *bias, y) : y;
}

/// Conv needs static strides, dilations and groups. `groups` is dynamic where a model folds its batch into the
/// channels.
inline Value convolve(Context& cx, Value x, Value weight, Bias bias, const DynamicWindows& windows, SymInt groups) {
  const auto by_matmul = [&] { return conv_by_matmul(cx, x, weight, bias, windows, groups); };
  if (!is_floating(x.dtype())) return by_matmul();
  const auto by_conv = [&] {
    const Sizes pads = windows.pads();
    const Attributes attributes{{"kernel_shape", all_known(windows.kernel) ? Arg(windows.kernel) : Arg()},
                                {"strides", static_sizes(windows.strides)},
                                {"pads", all_known(pads) ? pads : Sizes(pads.size(), 0)},
                                {"dilations", static_sizes(windows.dilations)},
                                {"group", *groups}};
    return cx.op("Conv", {all_known(pads) ? x : windows.padded(cx, x), weight, bias}, attributes);
  };
  return cx.either(by_conv, by_matmul);
}

}  // namespace opweave::opset9::convolution_formulas
