// What embedding_bag and its gradients share.
#pragma once

#include "opset9/formulas/scatter.hpp"

namespace opweave::opset9::bag_formulas {

using namespace scatter_formulas;

enum Mode : std::uint8_t { sum, mean, largest };

inline Value with_last_row(Context& cx, Value x, const Scalar& fill) {
  return weave::concat(cx, {x, weave::full(cx, shape_with(x, 0, {1}), fill, x.dtype())}, 0);
}

/// The bag of each place in `list`, or `bags` for one that is in none or holds the padding index.
inline Value bag_numbers(Context& cx, Value list, Value offsets, SymInt bags, std::optional<SymInt> padding_index) {
  const Value starts = sum_at(cx, weave::full(cx, offsets.shape(), 1, i64), 0, cx.cast(offsets, i64), list.size(0) + 1);
  const Value so_far = cx.call("aten::cumsum", {weave::slice(cx, starts, 0, 0, list.size(0)), 0});
  const Value numbers = cx.assume_shape(so_far, list.shape()) - 1;
  return padding_index ? where(equal(cx.cast(list, i64), *padding_index), bags, numbers) : numbers;
}

}  // namespace opweave::opset9::bag_formulas
