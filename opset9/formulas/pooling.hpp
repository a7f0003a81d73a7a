// What pooling shares with its gradients.
#pragma once

#include "plugins/common/pooling.hpp"

namespace opweave::opset9::pooling_formulas {

using namespace common;

/// How many elements each window's average is taken over, shaped to broadcast against the result.
inline Value divisors(Context& cx, Value x, const Windows& windows, bool count_padding) {
  Value all = cx.tensor(1);
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    const SymInt length = x.size(i + 2);
    const std::int64_t margin = count_padding ? windows.before[i] : 0;
    const Value starts = weave::iota(cx, windows.count(i, length)) * windows.strides[i] - windows.before[i];
    const Value widths = at_most(cx, starts + windows.kernel[i], length + margin) - at_least(cx, starts, -margin);
    all = all * with_trailing_axes(cx, widths, windows.axes() - 1 - i);
  }
  return cx.cast(all, x.dtype());
}

/// Window i of `count` reaches from floor(i * length / count) to ceil((i + 1) * length / count).
struct AdaptiveWindows {
  Value starts;     ///< [count, 1]
  Value ends;       ///< [count, 1]
  Value positions;  ///< [count, width]; some lie past their window's end

  AdaptiveWindows(Context& cx, SymInt length, SymInt count) {
    const Value scaled = iota_column(cx, count) * length;
    const bool even = (length % count).is(0);
    starts = scaled / count;
    ends = (scaled + (length + count - 1)) / count;
    positions = starts + weave::iota(cx, ceil_div(length, count) + (even ? 0 : 1));
  }
  [[nodiscard]] Value members() const { return where(positions < ends, positions, starts); }
};

inline Value scatter_into_planes(Context& cx, Value x, Value indices, const Sizes& plane, std::string_view reduction) {
  const Sizes leading = sizes_before(x, -std::ssize(plane));
  const Sizes flat{product(leading), product(sizes_from(x, -std::ssize(plane)))};
  const Value zeros = weave::full(cx, {flat[0], product(plane)}, 0, x.dtype());
  const Value planes =
      weave::scatter_elements(cx, zeros, 1, weave::reshape(cx, indices, flat), weave::reshape(cx, x, flat), reduction);
  return weave::reshape(cx, planes, joined(leading, plane));
}

}  // namespace opweave::opset9::pooling_formulas
