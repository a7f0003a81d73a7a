// From a padded batch to a packed sequence, and back.
#include "opset9/formulas/packing.hpp"

namespace opweave::opset9::packed_sequences_rules {
namespace {

using namespace common;

SymInt first_of(Context& cx, Value vector) { return cx.to_size(pick(cx, vector, 0, cx.tensor(0))); }

std::pair<Value, Value> pack_padded(Context& cx, Value x, Value lengths, bool batch_first) {
  if (batch_first) x = weave::move_axis(cx, x, 0, 1);
  lengths = cx.assume_shape(cx.cast(lengths, i64), {x.size(1)});
  const Value chain = weave::concat(cx, {cx.ints(x.size(0)), lengths, cx.ints(1)}, 0);
  const Value rises = cx.op("Less", {weave::slice(cx, chain, 0, 0, -1), weave::slice(cx, chain, 0, 1, weave::to_end)});
  cx.require(~cx.call("aten::any", {rises}), "the lengths are in decreasing order, from 1 to the padded length");
  const Packing packing = Packing::of_lengths(cx, lengths, x.size(0));
  return {packing.pack(x), weave::slice(cx, packing.batch_sizes(), 0, 0, first_of(cx, lengths))};
}

std::pair<Value, Value> pad_packed(Context& cx, Value data, Value batch_sizes, bool batch_first, const Scalar& padding,
                                   SymInt total_length) {
  const SymInt steps = batch_sizes.size(0);
  if (!total_length.same_as(steps) && total_length.highest() > 0) {
    batch_sizes = weave::pad(cx, batch_sizes, {0}, {max(total_length - steps, 0)});
  }
  const Packing packing = Packing::of_batch_sizes(cx, batch_sizes, first_of(cx, batch_sizes));
  const Value padded = where(with_trailing_axes(cx, packing.mask(), data.rank() - 1), packing.unpack(data),
                             cx.tensor(padding, data.dtype()));
  return {weave::move_axis(cx, padded, 0, batch_first ? 1 : 0), packing.lengths()};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::_pack_padded_sequence(Tensor input, Tensor lengths, bool batch_first) -> (Tensor, Tensor)")
      .rule(since(9), pack_padded);
  pack.op("aten::_pad_packed_sequence(Tensor data, Tensor batch_sizes, bool batch_first, Scalar padding_value, "
          "int total_length) -> (Tensor, Tensor)")
      .rule(since(9), pad_packed);
}

}  // namespace opweave::opset9::packed_sequences_rules
