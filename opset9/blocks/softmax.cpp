// The blocks for Softmax and LogSoftmax, which flatten their input until opset 13.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::softmax_blocks {
namespace {

using namespace common;

// Before opset 13 these operators work on everything from `axis` on, so only the last axis means one axis.
Callback on_last_axis(const char* op) {
  return [op](Context& cx, Value x, std::int64_t axis) {
    if (x.rank() == 0) return weave::squeeze(cx, cx.op(op, {weave::unsqueeze(cx, x, {0})}, {{"axis", 0}}), {0});
    const Value result = cx.op(op, {weave::move_axis(cx, x, axis, -1)}, {{"axis", x.rank() - 1}});
    return weave::move_axis(cx, result, -1, axis);
  };
}

// For targets without the operators. Less its maximum, no element overflows Exp.
template <bool Log>
Value by_formula(Context& cx, Value input, std::int64_t axis) {
  const Value x = widened(cx, input);
  const Ints axes = x.rank() == 0 ? Ints{} : Ints{axis};
  const Value shifted = x - weave::reduce(cx, "ReduceMax", x, axes, true);
  const Value powers = cx.op("Exp", {shifted});
  const Value total = sum_over(cx, powers, axes, true);
  return cx.cast(Log ? shifted - cx.op("Log", {total}) : powers / total, input.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::softmax(Tensor x, int axis) -> Tensor")
      .rule(since(9), on_last_axis("Softmax"))
      .rule(since(9), by_formula<false>);
  pack.op("weave::log_softmax(Tensor x, int axis) -> Tensor")
      .rule(since(9), on_last_axis("LogSoftmax"))
      .rule(since(9), by_formula<true>);
}

}  // namespace opweave::opset9::softmax_blocks
