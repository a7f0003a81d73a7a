// The geometry of pooling, and the MaxPool and AveragePool nodes that the packs' rules emit.
#pragma once

#include "sliding_windows.hpp"

namespace opweave::common {

/// Replaces PyTorch's ceil_mode by more padding at the end.
///
/// Rounding up is `stride - 1` more padding. PyTorch then drops a window that starts in the padding, as does a limit
/// of `extent - 1`. That holds at any size; where the size is known, no more is added than the last window needs.
inline Windows rounded_up(Windows windows, Value x) {
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    const std::int64_t padding = windows.after[i];
    windows.after[i] = std::min(padding + windows.strides[i], windows.extent(i)) - 1;
    if (const SymInt length = x.size(i + 2); length.known()) {
      const std::int64_t end = ((*windows.count(i, length) - 1) * windows.strides[i]) + windows.extent(i);
      windows.after[i] = std::max(padding, end - *length - windows.before[i]);
    }
  }
  return windows;
}

/// In ceil_mode, PyTorch asks whether the last window would start in the padding.
inline void compares_last_window(Context& cx, Windows windows, Value x) {
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    windows.after[i] += windows.strides[i] - 1;
    const SymInt length = x.size(i + 2);
    cx.compares((windows.count(i, length) - 1) * windows.strides[i], ">=", length + windows.before[i]);
  }
}

/// Declines unless ONNX's ceil_mode is needed and keeps the windows that PyTorch's does. Below opset 22, shape
/// inference counts a last window that starts in the padding.
inline void require_plain_ceil_mode(const Windows& windows, Value x, bool ceil_mode) {
  if (!ceil_mode || rounded_up(windows, x).after == windows.after)
    decline("ONNX's ceil_mode is not needed for these sizes");
  Windows unlimited = windows;
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    unlimited.after[i] += windows.strides[i] - 1;
    const SymInt length = x.size(i + 2);
    if (!unlimited.count(i, length).same_as(rounded_up(windows, x).count(i, length))) {
      decline("the last window may start in the padding");
    }
  }
}

/// `more` has the attributes that opset 9 lacks.
inline Args pool_node(Context& cx, const char* op, std::size_t outputs, Value x, const Windows& windows,
                      const Attributes& more) {
  if (!is_floating(x.dtype())) decline(std::string(op) + " is for floats");
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    if (std::max(windows.before[i], windows.after[i]) >= windows.kernel[i]) {
      decline("runtimes want less padding than the kernel's size");
    }
  }
  return cx.ops(
      op, outputs, {x},
      joined({{"kernel_shape", windows.kernel}, {"strides", windows.strides}, {"pads", windows.pads()}}, more));
}

inline std::pair<Value, Value> max_pool_node(Context& cx, Value x, const Windows& windows, bool with_indices,
                                             const Attributes& more = {}) {
  const Args results = pool_node(cx, "MaxPool", with_indices ? 2 : 1, x, windows, more);
  if (!with_indices) return {results[0].as<Value>(), {}};
  // ONNX counts through the whole tensor, and PyTorch within one channel.
  const auto indices = results[1].as<Value>();
  const SymInt plane = product(sizes_from(x, 2));
  return {results[0].as<Value>(), indices - indices / plane * plane};
}

/// Padding counts towards the divisor, except for that which ceil_mode adds.
inline Value average_pool_node(Context& cx, Value x, const Ints& kernel, const Ints& strides, const Ints& padding,
                               bool ceil_mode, bool count_padding) {
  Windows windows = windows_of(std::ssize(kernel), kernel, strides, padding);
  if (ceil_mode) windows = rounded_up(windows, x);
  if (count_padding && windows.after != padding) {
    x = pad_spatial(cx, x, padding, padding);
    for (std::int64_t i = 0; i < windows.axes(); ++i) {
      windows.before[i] = 0;
      windows.after[i] -= padding[i];
    }
    count_padding = false;
  }
  return pool_node(cx, "AveragePool", 1, x, windows, {{"count_include_pad", count_padding ? 1 : 0}})[0].as<Value>();
}

}  // namespace opweave::common
