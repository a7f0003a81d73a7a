// Softmax and log-softmax.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::softmax_rules {
namespace {

using namespace common;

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

}  // namespace

void add_to(Pack& pack) {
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
}

}  // namespace opweave::opset9::softmax_rules
