// Expansions of CumSum and CumProd.
#include "opset9/formulas/scan.hpp"

namespace opweave::opset9::scan_expansions {
namespace {

using namespace common;
using namespace scan_formulas;

/// The expansion of CumSum or CumProd. `step` is Add or Mul, and leaves anything as it is with `neutral`.
Value expand_running(Context& cx, Value x, Value axis_input, const char* step, int neutral) {
  const auto dim = axis_input.number();
  if (!dim) decline("needs an axis that is known at export");
  const std::int64_t axis = x.axis(static_cast<std::int64_t>(*dim));
  const Ints flipped = cx.attribute("reverse").value_or(false) ? Ints{axis} : Ints{};
  Value y = weave::flip(cx, is_floating(x.dtype()) ? at_least_float32(x) : cx.cast(x, i64), flipped);
  if (cx.attribute("exclusive").value_or(false)) {
    const Value start = weave::full(cx, shape_with(x, axis, {1}), neutral, y.dtype());
    y = weave::slice(cx, weave::concat(cx, {start, y}, axis), axis, 0, x.size(axis));
  }
  y = prefix_scan(cx, {y}, axis,
                  [&](const Values& a, const Values& b) { return Values{cx.op(step, {a[0], b[0]})}; })[0];
  return cx.cast(weave::flip(cx, y, flipped), x.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("CumSum", since(9),
                 [](Context& cx, Value x, Value axis) { return expand_running(cx, x, axis, "Add", 0); });
  pack.expansion("CumProd", since(9),
                 [](Context& cx, Value x, Value axis) { return expand_running(cx, x, axis, "Mul", 1); });
}

}  // namespace opweave::opset9::scan_expansions
