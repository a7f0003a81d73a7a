// Padding and cropping.
#include <cmath>

#include "moving.hpp"

namespace opweave::opset9 {
namespace {

using namespace layout;

/// `amounts` are ONNX's: all that come before, then all that come after.
Value pad_by_attributes(Context& cx, Value x, const Sizes& amounts, std::string_view mode, Value value) {
  if (mode == "wrap") decline("Pad cannot wrap around yet");
  const std::optional<double> number = value.number();
  if (!all_known(amounts) || !number) decline("needs amounts and a value that are fixed at export");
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
      const Sizes shape = shape_with(x, axis, {size});
      if (mode == "constant") return weave::expand(cx, value, shape);
      return cx.assume_shape(weave::slice(cx, x, axis, start, start + size), shape);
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
  const Sizes amounts = join({before, after});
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
  const Sizes amounts = join({before, after});
  const auto in_steps = [&] {
    // PyTorch wraps what is left after cropping, but reflects and repeats the whole input.
    if (mode == "wrap") return extend(cx, crop(cx, x, before, after), before, after, mode, value);
    return crop(cx, extend(cx, x, before, after, mode, value), before, after);
  };
  const auto at_once = [&] { return cx.call("weave::pad_node", {x, amounts, mode, value}); };
  // With a constant, Pad crops just as PyTorch does, which spares telling the signs apart at run time.
  return cx.assume_shape(mode == "constant" && !all_known(amounts) ? cx.either(at_once, in_steps) : in_steps(), shape);
}

/// PyTorch lists pairs of amounts, from the last axis back.
Value pad_last_axes(Context& cx, Value x, const Sizes& amounts, std::string_view mode, const Scalar& value = 0) {
  Sizes before(x.rank(), 0);
  Sizes after(x.rank(), 0);
  if (amounts.size() % 2 != 0 || amounts.size() > 2 * before.size()) decline("needs at most one pair for each axis");
  for (std::size_t i = 0; i < amounts.size() / 2; ++i) {
    before[before.size() - 1 - i] = amounts[2 * i];
    after[after.size() - 1 - i] = amounts[(2 * i) + 1];
  }
  return weave::pad(cx, x, before, after, mode, value);
}

Value pad(Context& cx, Value x, const Sizes& amounts, std::string_view mode, const Scalar& value) {
  if (mode == "constant") return pad_last_axes(cx, x, amounts, mode, value.is_none() ? Scalar(0) : value);
  if (mode == "reflect") return pad_last_axes(cx, x, amounts, mode);
  if (mode == "replicate") return pad_last_axes(cx, x, amounts, "edge");
  if (mode == "circular") return pad_last_axes(cx, x, amounts, "wrap");
  decline("does not know the mode " + std::string(mode));
}

Value constant_pad(Context& cx, Value x, const Sizes& amounts, const Scalar& value) {
  return pad_last_axes(cx, x, amounts, "constant", value);
}

Callback pad_in_mode(const char* mode) {
  return [mode](Context& cx, Value x, const Sizes& amounts) { return pad_last_axes(cx, x, amounts, mode); };
}

}  // namespace

void add_padding(Pack& pack) {
  pack.op("weave::pad(Tensor x, SymInt[] before, SymInt[] after, str mode='constant', Scalar value=0) -> Tensor")
      .rule(since(9), pad_block);
  pack.op("weave::pad_node(Tensor x, SymInt[] amounts, str mode, Tensor value) -> Tensor")
      .rule(since(9), pad_by_attributes);

  moves(pack, "aten::pad(Tensor self, SymInt[] pad, str mode=\"constant\", float? value=None) -> Tensor", pad, {0, 3});
  moves(pack, "aten::constant_pad_nd(Tensor self, SymInt[] pad, Scalar value=0) -> Tensor", constant_pad, {0, 2});
  moves(pack, "aten::_pad_circular(Tensor self, SymInt[] pad) -> Tensor", pad_in_mode("wrap"));
  for (const char* schema : {"aten::reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor",
                             "aten::reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor",
                             "aten::reflection_pad3d(Tensor self, SymInt[6] padding) -> Tensor"}) {
    moves(pack, schema, pad_in_mode("reflect"));
  }
  for (const char* schema : {"aten::replication_pad1d(Tensor self, SymInt[2] padding) -> Tensor",
                             "aten::replication_pad2d(Tensor self, SymInt[4] padding) -> Tensor",
                             "aten::replication_pad3d(Tensor self, SymInt[6] padding) -> Tensor"}) {
    moves(pack, schema, pad_in_mode("edge"));
  }
}

}  // namespace opweave::opset9
