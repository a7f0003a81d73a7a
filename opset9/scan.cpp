// Running sums, products and extremes.
#include "loops.hpp"
#include "reduction.hpp"

namespace opweave::opset9 {
namespace {

/// An associative function of (earlier, later).
using Combine = std::function<Values(const Values&, const Values&)>;

Values unrolled_scan(Context& cx, Values state, std::int64_t axis, std::int64_t length, const Combine& combine) {
  for (std::int64_t reach = 1; reach < length; reach *= 2) {
    Values earlier;
    Values later;
    for (const Value& x : state) {
      earlier.push_back(weave::slice(cx, x, axis, 0, length - reach));
      later.push_back(weave::slice(cx, x, axis, reach, length));
    }
    const Values joined = combine(earlier, later);
    for (std::size_t i = 0; i < state.size(); ++i) {
      state[i] = weave::concat(cx, {weave::slice(cx, state[i], axis, 0, reach), joined[i]}, axis);
    }
  }
  return state;
}

/// Combines each element with all before it, in log2(length) steps that each double the reach.
/// Unlike a product with a triangle of ones, that is exact for integers and spreads no NaN backwards.
Values prefix_scan(Context& cx, Values state, std::int64_t axis, const Combine& combine) {
  const SymInt length = state[0].size(axis);
  if (length.known()) return unrolled_scan(cx, std::move(state), axis, *length, combine);
  const Value places = weave::iota(cx, length);
  state.push_back(cx.tensor(1, i64));
  state = loop_up_to(cx, std::numeric_limits<std::int64_t>::digits, state, [&](Value, Values later) {
    const Value reach = later.back();
    later.pop_back();
    const Value done = places < reach;
    const Value source = where(done, places, places - reach);
    Values earlier;
    for (const Value& x : later) earlier.push_back(take_along(cx, x, axis, source));
    Values next = combine(earlier, later);
    for (std::size_t i = 0; i < next.size(); ++i)
      next[i] = where(laid_along(cx, done, later[i], axis), later[i], next[i]);
    next.push_back(reach * 2);
    return Turn{next, reach * 2 < length};
  });
  state.pop_back();
  return state;
}

/// Stands in for CumSum or CumProd. `step` is Add or Mul, and leaves anything as it is with `neutral`.
Value expand_running(Context& cx, Value x, Value axis_input, const char* step, int neutral) {
  const auto dim = axis_input.number();
  if (!dim) decline("needs an axis that is fixed at export");
  const std::int64_t axis = x.axis(static_cast<std::int64_t>(*dim));
  const Ints flipped = cx.attribute("reverse").value_or(false) ? Ints{axis} : Ints{};
  Value y = weave::flip(cx, is_floating(x.dtype()) ? at_least_float32(x) : cx.cast(x, i64), flipped);
  if (cx.attribute("exclusive").value_or(false)) {
    const Value start = weave::full(cx, shape_with(x, axis, 1), neutral, y.dtype());
    y = weave::slice(cx, weave::concat(cx, {start, y}, axis), axis, 0, x.size(axis));
  }
  y = prefix_scan(cx, {y}, axis,
                  [&](const Values& a, const Values& b) { return Values{cx.op(step, {a[0], b[0]})}; })[0];
  return cx.cast(weave::flip(cx, y, flipped), x.dtype());
}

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

void add_scan(Pack& pack) {
  pack.expansion("CumSum", since(9),
                 [](Context& cx, Value x, Value axis) { return expand_running(cx, x, axis, "Add", 0); });
  pack.expansion("CumProd", since(9),
                 [](Context& cx, Value x, Value axis) { return expand_running(cx, x, axis, "Mul", 1); });
  pack.op("aten::cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor").rule(since(9), running("CumSum"));
  pack.op("aten::cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor")
      .rule(since(9), running("CumProd"));
  pack.op("aten::cummax(Tensor self, int dim) -> (Tensor values, Tensor indices)")
      .rule(since(9), running_extreme<true>);
  pack.op("aten::cummin(Tensor self, int dim) -> (Tensor values, Tensor indices)")
      .rule(since(9), running_extreme<false>);
  for (const std::string name : {"logcumsumexp", "_logcumsumexp"}) {
    pack.op("aten::" + name + "(Tensor self, int dim) -> Tensor").computes_in_float32().rule(since(9), logcumsumexp);
  }
}

}  // namespace opweave::opset9
