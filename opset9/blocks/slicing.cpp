// The building blocks that cut along an axis.
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::slicing_blocks {
namespace {

using namespace common;

Value slice_by_attributes(Context& cx, Value x, std::int64_t axis, SymInt start, SymInt end, SymInt step) {
  const Span span(x.size(axis), start, end, step);
  if (span.count.same_as(x.size(axis))) return x;
  if (!span.start.known() || !span.end.known() || !step.is(1)) decline("needs static bounds and a step of 1");
  const Value result =
      cx.op("Slice", {x}, {{"axes", Ints{x.axis(axis)}}, {"starts", Ints{*span.start}}, {"ends", Ints{*span.end}}});
  return cx.assume_shape(result, shape_with(x, axis, {span.count}));
}

Value slice_by_gather(Context& cx, Value x, std::int64_t axis, SymInt start, SymInt end, SymInt step) {
  const Span span(x.size(axis), start, end, step);
  return pick(cx, x, axis, weave::iota(cx, span.count) * step + span.first);
}

Values split_by_attribute(Context& cx, Value x, std::int64_t axis, const Sizes& sizes) {
  if (sizes.size() == 1) return {x};
  if (sizes.empty() || !all_known(sizes)) decline("needs sizes that are known at export");
  return Arg(cx.ops("Split", sizes.size(), {x}, {{"axis", x.axis(axis)}, {"split", sizes}})).as<Values>();
}

Values split_by_slices(Context& cx, Value x, std::int64_t axis, const Sizes& sizes) {
  Values pieces;
  SymInt start = 0;
  for (const SymInt& size : sizes) {
    pieces.push_back(stretch(cx, x, axis, start, size));
    start = start + size;
  }
  return pieces;
}

Value flip_by_gather(Context& cx, Value x, const Ints& axes) {
  for (const std::int64_t axis : axes) {
    const SymInt length = x.size(axis);
    if (length.highest() > 1) x = pick(cx, x, axis, (length - 1) - weave::iota(cx, length));
  }
  return x;
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::slice(Tensor x, int axis, SymInt start, SymInt end, SymInt step=1) -> Tensor")
      .rule(since(9), slice_by_attributes)
      .rule(since(9), slice_by_gather);
  pack.op("weave::split(Tensor x, int axis, SymInt[] sizes) -> Tensor[]")
      .rule(since(9), split_by_attribute)
      .rule(since(9), split_by_slices);
  pack.op("weave::flip(Tensor x, int[] axes) -> Tensor").rule(since(9), flip_by_gather);
}

}  // namespace opweave::opset9::slicing_blocks
