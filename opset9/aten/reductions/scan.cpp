// Running sums, products and extremes.
#include "opset9/formulas/scan.hpp"

#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::scan_rules {
namespace {

using namespace common;
using namespace scan_formulas;

Callback running(const char* op) {
  return [op](Context& cx, Value input, std::int64_t dim, std::optional<DType> dtype) {
    const Value x = accumulated(cx, input, dtype);
    if (x.rank() == 0) return x;
    const Value wide = is_floating(x.dtype()) ? at_least_float32(x) : x;
    return cx.cast(cx.op(op, {wide, cx.tensor(x.axis(dim), i64)}), x.dtype());
  };
}

/// Of equal elements the later one wins, and so does any NaN.
template <bool Largest>
std::pair<Value, Value> running_extreme(Context& cx, Value x, std::int64_t dim) {
  if (x.rank() == 0) return {x, cx.tensor(0, i64)};
  const Value places = weave::expand(cx, places_along(cx, x, dim), x.shape());
  const Values results = prefix_scan(cx, {x, places}, x.axis(dim), [&](const Values& a, const Values& b) {
    Value stays = Largest ? a[0] > b[0] : a[0] < b[0];
    if (is_floating(x.dtype())) stays = stays | (cx.op("IsNaN", {a[0]}) & ~cx.op("IsNaN", {b[0]}));
    return Values{where(stays, a[0], b[0]), where(stays, a[1], b[1])};
  });
  return {results[0], results[1]};
}

Value logcumsumexp(Context& cx, Value x, std::int64_t dim) {
  if (x.rank() == 0) return x;
  return prefix_scan(cx, {x}, x.axis(dim), [&](const Values& a, const Values& b) {
    return Values{cx.call("aten::logaddexp", {a[0], b[0]})};
  })[0];
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor").rule(since(9), running("CumSum"));
  pack.op("aten::cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor")
      .rule(since(9), running("CumProd"));
  pack.op("aten::cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)")
      .rule(since(9), running_extreme<true>);
  pack.op("aten::cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)")
      .rule(since(9), running_extreme<false>);
  for (const std::string name : {"aten::logcumsumexp", "aten::_logcumsumexp"}) {
    pack.op(name + "(Tensor self, int dim) -> Tensor").computes_in_float32().rule(since(9), logcumsumexp);
  }
}

}  // namespace opweave::opset9::scan_rules
