// The block for Pad.
#include <cmath>

#include "plugins/common/shapes.hpp"

namespace opweave::opset9::padding_blocks {
namespace {

using namespace common;

/// `amounts` are ONNX's: all that come before, then all that come after.
Value pad_by_attributes(Context& cx, Value x, const Sizes& amounts, std::string_view mode, Value value) {
  if (mode == "wrap") decline("Pad cannot wrap around yet");
  const std::optional<double> number = value.number();
  if (!all_known(amounts) || !number) decline("needs amounts and a value that are known at export");
  if (!is_floating(x.dtype()) || (static_cast<float>(*number) != *number && !std::isnan(*number))) {
    decline("Pad takes only floats, and its value as a float32");
  }
  return cx.op("Pad", {x}, {{"pads", amounts}, {"mode", mode}, {"value", *number}});
}

Value extend_axis(Context& cx, Value x, std::int64_t axis, SymInt before, SymInt after, std::string_view mode,
                  Value value) {
  const SymInt length = x.size(axis);
  if (mode == "constant" || mode == "wrap") {
    const auto margin = [&](SymInt start, SymInt size) {
      if (mode == "constant") return weave::expand(cx, value, shape_with(x, axis, {size}));
      return stretch(cx, x, axis, start, size);
    };
    return weave::concat(cx, {margin(length - before, before), x, margin(0, after)}, axis);
  }
  const Value last = cx.tensor(length - 1, i64);
  const Value position = weave::iota(cx, before + length + after) - before;
  if (mode == "reflect") return pick(cx, x, axis, last - cx.op("Abs", {last - cx.op("Abs", {position})}));
  return pick(cx, x, axis, where(position < 0, 0, where(position > last, last, position)));
}

Value extend(Context& cx, Value x, Sizes before, Sizes after, std::string_view mode, Value value) {
  for (SymInt& amount : before) amount = max(amount, 0);
  for (SymInt& amount : after) amount = max(amount, 0);
  const Sizes amounts = joined(before, after);
  if (same(amounts, Sizes(amounts.size(), 0))) return x;
  return cx.either([&] { return cx.call("weave::pad_node", {x, amounts, mode, value}); },
                   [&] {
                     Value result = x;
                     for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
                       if (before[axis].is(0) && after[axis].is(0)) continue;
                       result = extend_axis(cx, result, axis, before[axis], after[axis], mode, value);
                     }
                     return result;
                   });
}

Value crop(Context& cx, Value x, const Sizes& before, const Sizes& after) {
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    const SymInt cut = max(-after[axis], 0);
    const SymInt end = cut.is(0) ? weave::to_end : (cut.known() ? -cut : x.size(axis) - cut);
    x = weave::slice(cx, x, axis, max(-before[axis], 0), end);
  }
  return x;
}

Value pad_block(Context& cx, Value x, const Sizes& before, const Sizes& after, std::string_view mode,
                const Scalar& fill) {
  Sizes shape = x.shape();
  if (before.size() != shape.size() || after.size() != shape.size()) decline("needs one amount for each axis");
  for (std::size_t i = 0; i < shape.size(); ++i) shape[i] = shape[i] + before[i] + after[i];
  const Value value = cx.tensor(fill, x.dtype());
  const Sizes amounts = joined(before, after);
  const auto in_steps = [&] {
    // PyTorch wraps what is left after cropping, but reflects and repeats the whole input.
    if (mode == "wrap") return extend(cx, crop(cx, x, before, after), before, after, mode, value);
    return crop(cx, extend(cx, x, before, after, mode, value), before, after);
  };
  const auto at_once = [&] { return cx.call("weave::pad_node", {x, amounts, mode, value}); };
  // With a constant, Pad crops just as PyTorch does, which spares telling the signs apart at run time.
  return cx.assume_shape(mode == "constant" && !all_known(amounts) ? cx.either(at_once, in_steps) : in_steps(), shape);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::pad(Tensor x, SymInt[] before, SymInt[] after, str mode='constant', Scalar value=0) -> Tensor")
      .rule(since(9), pad_block);
  pack.op("weave::pad_node(Tensor x, SymInt[] amounts, str mode, Tensor value) -> Tensor")
      .rule(since(9), pad_by_attributes);
}

}  // namespace opweave::opset9::padding_blocks
