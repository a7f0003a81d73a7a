// The building blocks that cut along an axis.
#include "plugins/common/shapes.hpp"

namespace opweave::opset10::slicing_blocks {
namespace {

using namespace common;

Value slice(Context& cx, Value x, std::int64_t axis, SymInt start, SymInt end, SymInt step) {
  const Span span(x.size(axis), start, end, step);
  if (span.count.same_as(x.size(axis))) return x;
  const Value result =
      cx.op("Slice", {x, cx.ints(span.start), cx.ints(span.end), cx.ints(x.axis(axis)), cx.ints(step)});
  return cx.assume_shape(result, shape_with(x, axis, {span.count}));
}

Value flip(Context& cx, Value x, Ints axes) {
  std::erase_if(axes, [&](std::int64_t axis) { return x.size(axis).highest() <= 1; });
  if (axes.empty()) return x;
  const Value backwards = cx.ints(Sizes(axes.size(), -1));
  const Value ends = cx.ints(Sizes(axes.size(), -weave::to_end));
  return cx.assume_shape(cx.op("Slice", {x, backwards, ends, cx.ints(sizes_of(sorted_axes(x, axes))), backwards}),
                         x.shape());
}

Values split(Context& cx, Value x, std::int64_t axis, const Sizes& sizes) {
  if (sizes.size() < 2) return Values(sizes.size(), x);
  auto pieces = Arg(cx.ops("Split", sizes.size(), {x, cx.ints(sizes)}, {{"axis", x.axis(axis)}})).as<Values>();
  for (std::size_t i = 0; i < sizes.size(); ++i) cx.assume_shape(pieces[i], shape_with(x, axis, {sizes[i]}));
  return pieces;
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("Slice"), since(10), "its bounds are inputs now; older rules write attributes");
  pack.rule("weave::slice", since(10), slice);
  pack.rule("weave::flip", since(10), flip);
  pack.blacklist(onnx_op("Split"), since(13), "its sizes are an input now; older rules write an attribute");
  pack.rule("weave::split", since(13), split);
}

}  // namespace opweave::opset10::slicing_blocks
