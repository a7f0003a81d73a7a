// Convolution, as a Conv node or as a matrix product.
#pragma once

#include "plugins/common/convolution.hpp"
#include "plugins/common/sliding_windows.hpp"

namespace opweave::opset9::convolution_formulas {

using namespace common;

using Bias = std::optional<Value>;

// Exact for integers and float64, for which Conv has no kernel.
inline Value conv_by_matmul(Context& cx, Value x, Value weight, Bias bias, const Windows& windows, SymInt groups) {
  const Sizes counts = windows.counts(x);
  const SymInt inner = product(sizes_from(weight, 1));
  const Value columns = weave::reshape(cx, patches(cx, x, windows), {x.size(0), groups, inner, product(counts)});
  const Value rows = weave::reshape(cx, weight, {groups, weight.size(0) / groups, inner});
  const Value y = weave::reshape(cx, matmul(cx, rows, columns), joined({x.size(0), weight.size(0)}, counts));
  return bias ? y + per_channel(cx, *bias, y) : y;
}

// `groups` is dynamic where a model folds its batch into the channels, and Conv needs it fixed.
inline Value convolve(Context& cx, Value x, Value weight, Bias bias, const Windows& windows, SymInt groups) {
  const auto by_matmul = [&] { return conv_by_matmul(cx, x, weight, bias, windows, groups); };
  if (!is_floating(x.dtype())) return by_matmul();
  const auto by_conv = [&] {
    return cx.op("Conv", {x, weight, bias},
                 {{"kernel_shape", windows.kernel},
                  {"strides", windows.strides},
                  {"pads", windows.pads()},
                  {"dilations", windows.dilations},
                  {"group", *groups}});
  };
  return cx.either(by_conv, by_matmul);
}

inline Windows windows_for(Value weight, const Ints& strides, const Ints& padding, const Ints& dilations) {
  return windows_of(weight.rank() - 2, fixed(sizes_from(weight, 2)), strides, padding, dilations);
}

}  // namespace opweave::opset9::convolution_formulas
