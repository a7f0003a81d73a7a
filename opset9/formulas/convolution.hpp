// Convolution, as a Conv node or as a matrix product.
#pragma once

#include "plugins/common/convolution.hpp"
#include "plugins/common/sliding_windows.hpp"

namespace opweave::opset9::convolution_formulas {

using namespace common;

using Bias = std::optional<Value>;

/// Windows whose geometry may follow a dynamic size. Each member has one size for each spatial axis.
struct Sliding {
  Sizes kernel;
  Sizes strides;
  Sizes dilations;
  Sizes before;  ///< padding
  Sizes after;

  [[nodiscard]] std::int64_t axes() const { return std::ssize(kernel); }
  [[nodiscard]] SymInt extent(std::int64_t i) const { return (kernel[i] - 1) * dilations[i] + 1; }
  [[nodiscard]] Sizes counts(Value x) const {
    Sizes result;
    for (std::int64_t i = 0; i < axes(); ++i) {
      result.push_back((x.size(i + 2) + before[i] + after[i] - extent(i)) / strides[i] + 1);
    }
    return result;
  }
  [[nodiscard]] Value padded(Context& cx, Value x) const {
    return weave::pad(cx, x, joined({0, 0}, before), joined({0, 0}, after));
  }
};

inline Sliding sliding_of(Value weight, const Sizes& strides, const Sizes& padding, const Sizes& dilations) {
  const std::int64_t axes = weight.rank() - 2;
  return {sizes_from(weight, 2), per_axis(strides, axes), per_axis(dilations, axes), per_axis(padding, axes),
          per_axis(padding, axes)};
}

/// [batch, groups, a group's channels times the kernel's elements, windows], for the first `counts` windows.
inline Value columns_of(Context& cx, Value x, const Sliding& sliding, const Sizes& counts, SymInt groups) {
  const Sizes shape{x.size(0), groups, x.size(1) / groups * product(sliding.kernel), product(counts)};
  Values positions;
  for (std::int64_t i = 0; i < sliding.axes(); ++i) {
    positions.push_back(iota_column(cx, counts[i]) * sliding.strides[i] +
                        weave::iota(cx, sliding.kernel[i]) * sliding.dilations[i]);
  }
  return weave::reshape(cx, patches_at(cx, sliding.padded(cx, x), positions), shape);
}

/// Exact for integers and float64, for which Conv has no kernel.
inline Value conv_by_matmul(Context& cx, Value x, Value weight, Bias bias, const Sliding& sliding, SymInt groups) {
  const Sizes counts = sliding.counts(x);
  const Value rows = weave::reshape(cx, weight, {groups, weight.size(0) / groups, product(sizes_from(weight, 1))});
  const Value y = weave::reshape(cx, matmul(cx, rows, columns_of(cx, x, sliding, counts, groups)),
                                 joined({x.size(0), weight.size(0)}, counts));
  return bias ? y + per_channel(cx, *bias, y) : y;
}

/// Conv needs its strides, dilations and groups fixed. `groups` is dynamic where a model folds its batch into the
/// channels.
inline Value convolve(Context& cx, Value x, Value weight, Bias bias, const Sliding& sliding, SymInt groups) {
  const auto by_matmul = [&] { return conv_by_matmul(cx, x, weight, bias, sliding, groups); };
  if (!is_floating(x.dtype())) return by_matmul();
  const auto by_conv = [&] {
    const Sizes pads = joined(sliding.before, sliding.after);
    const Attributes attributes{{"kernel_shape", all_known(sliding.kernel) ? Arg(sliding.kernel) : Arg()},
                                {"strides", fixed(sliding.strides)},
                                {"pads", all_known(pads) ? pads : Sizes(pads.size(), 0)},
                                {"dilations", fixed(sliding.dilations)},
                                {"group", *groups}};
    return cx.op("Conv", {all_known(pads) ? x : sliding.padded(cx, x), weight, bias}, attributes);
  };
  return cx.either(by_conv, by_matmul);
}

}  // namespace opweave::opset9::convolution_formulas
