// Packed sequences: the steps that the sequences of a batch really have, by time and then by sequence.
#pragma once

#include "plugins/common/layers.hpp"

namespace opweave::opset9 {

/// Which steps of a padded batch, [time, batch, ...], a packed sequence holds.
class Packing {
 public:
  static Packing of_lengths(Context& cx, Value lengths, SymInt steps) {
    return {cx, cx.op("Less", {common::iota_column(cx, steps), weave::unsqueeze(cx, lengths, {0})})};
  }
  static Packing of_batch_sizes(Context& cx, Value batch_sizes, SymInt batch) {
    return {cx, cx.op("Less", {weave::iota(cx, batch), weave::unsqueeze(cx, batch_sizes, {1})})};
  }

  /// [time, batch]
  [[nodiscard]] Value mask() const { return mask_; }
  [[nodiscard]] Value lengths() const { return common::sum_over(cx_, cx_.cast(mask_, i64), {0}); }
  [[nodiscard]] Value batch_sizes() const { return common::sum_over(cx_, cx_.cast(mask_, i64), {1}); }

  [[nodiscard]] Value pack(Value padded) const {
    const Sizes shape = common::joined({padded.size(0) * padded.size(1)}, common::part(padded.shape(), 2));
    return weave::take(cx_, weave::reshape(cx_, padded, shape), 0, common::nonzero_positions(cx_, mask_));
  }

  /// Each step that is missing repeats the one before it in the packed order.
  [[nodiscard]] Value unpack(Value data) const {
    const Value counts = cx_.call("aten::cumsum", {cx_.cast(common::flatten(cx_, mask_), i64), 0});
    return weave::take(cx_, data, 0, weave::reshape(cx_, counts - 1, mask_.shape()));
  }

 private:
  Packing(Context& cx, Value mask) : cx_(cx), mask_(mask) {}

  Context& cx_;
  Value mask_;
};

}  // namespace opweave::opset9
