// Softmax and log-softmax.
#include "layers.hpp"

namespace opweave::opset9 {
namespace {

using namespace layers;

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

// PyTorch converts the input, not the result.
Value converted(Context& cx, Value x, std::optional<DType> dtype) { return dtype ? cx.cast(x, *dtype) : x; }

Value softmax(Context& cx, Value x, std::int64_t dim, std::optional<DType> dtype) {
  return weave::softmax(cx, converted(cx, x, dtype), dim);
}

Value log_softmax(Context& cx, Value x, std::int64_t dim, std::optional<DType> dtype) {
  return weave::log_softmax(cx, converted(cx, x, dtype), dim);
}

// Zeros, not NaN, where every element is minus infinity.
Value safe_softmax(Context& cx, Value x, std::int64_t dim, std::optional<DType> dtype) {
  x = converted(cx, x, dtype);
  const Value hidden = cx.call("aten::all.dim", {equal(x, -infinity), dim, true});
  return where(hidden, 0, weave::softmax(cx, x, dim));
}

Value softmax_backward(Context& cx, Value gradient, Value output, std::int64_t dim, DType input_dtype) {
  const Value product = gradient * output;
  const Value total = output.rank() == 0 ? product : sum_over(cx, product, {dim}, true);
  return cx.cast(product - output * total, input_dtype);
}

}  // namespace

void add_softmax(Pack& pack) {
  pack.op("weave::softmax(Tensor x, int axis) -> Tensor")
      .rule(since(9), on_last_axis("Softmax"))
      .rule(since(9), by_formula<false>);
  pack.op("weave::log_softmax(Tensor x, int axis) -> Tensor")
      .rule(since(9), on_last_axis("LogSoftmax"))
      .rule(since(9), by_formula<true>);

  pack.op("aten::softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor").rule(since(9), softmax);
  pack.op("aten::special_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor").rule(since(9), softmax);
  pack.op("aten::log_softmax.int(Tensor self, int dim, ScalarType? dtype=None) -> Tensor").rule(since(9), log_softmax);
  pack.op("aten::special_log_softmax(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor")
      .rule(since(9), log_softmax);
  pack.op("aten::_softmax(Tensor self, int dim, bool half_to_float) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool half_to_float) {
        return softmax(cx, x, dim, half_to_float ? f32 : x.dtype());
      });
  pack.op("aten::_log_softmax(Tensor self, int dim, bool half_to_float) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool half_to_float) {
        return log_softmax(cx, x, dim, half_to_float ? f32 : x.dtype());
      });
  pack.op("aten::_safe_softmax(Tensor self, int dim, ScalarType? dtype=None) -> Tensor").rule(since(9), safe_softmax);
  pack.op("aten::_softmax_backward_data(Tensor grad_output, Tensor output, int dim, ScalarType input_dtype) -> Tensor")
      .rule(since(9), softmax_backward);
}

}  // namespace opweave::opset9
