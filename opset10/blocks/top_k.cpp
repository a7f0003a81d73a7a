// The block for TopK: k is an input from opset 10, and opset 11 adds integers and the smallest.
#include <opweave/weave.hpp>

namespace opweave::opset10::top_k_blocks {
namespace {

using Ranked = std::pair<Value, Value>;

Ranked emit_top_k(Context& cx, Value x, SymInt k, std::int64_t axis, Attributes attributes) {
  Sizes shape = x.shape();
  // onnxruntime divides by the number of rows before the axis, and dies if there are none unless k is 0.
  const SymInt rows = product({shape.begin(), shape.begin() + axis});
  const bool has_rows = rows.lowest() > 0;
  shape[static_cast<std::size_t>(axis)] = k;
  attributes.push_back({"axis", axis});
  const Args results = cx.ops("TopK", 2, {x, cx.ints(has_rows ? k : k * min(rows, 1))}, attributes);
  const auto shaped = [&](const Arg& result) {
    return has_rows ? cx.assume_shape(result.as<Value>(), shape) : weave::reshape(cx, result.as<Value>(), shape);
  };
  return {shaped(results[0]), shaped(results[1])};
}

}  // namespace

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("TopK"), since(10), "takes k as an input now, not as an attribute");
  pack.rule("weave::top_k", since(10), [](Context& cx, Value x, SymInt k, std::int64_t axis, bool largest) {
    if (!largest) decline("finds the largest only");
    return emit_top_k(cx, x, k, x.axis(axis), {});
  });
  pack.rule("weave::top_k", since(11), [](Context& cx, Value x, SymInt k, std::int64_t axis, bool largest) {
    return emit_top_k(cx, x, k, x.axis(axis), {{"largest", largest ? 1 : 0}, {"sorted", 1}});
  });
}

}  // namespace opweave::opset10::top_k_blocks
