// Running sums and products, in a logarithmic number of steps.
#pragma once

#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::scan_formulas {

using namespace common;

/// An associative function of (earlier, later).
using Combine = std::function<Values(const Values&, const Values&)>;

inline Values unrolled_scan(Context& cx, Values state, std::int64_t axis, std::int64_t length, const Combine& combine) {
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
inline Values prefix_scan(Context& cx, Values state, std::int64_t axis, const Combine& combine) {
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
    for (const Value& x : later) earlier.push_back(pick(cx, x, axis, source));
    Values next = combine(earlier, later);
    for (std::size_t i = 0; i < next.size(); ++i)
      next[i] = where(along(cx, done, later[i].axis(axis), later[i].rank()), later[i], next[i]);
    next.push_back(reach * 2);
    return NextState{next, reach * 2 < length};
  });
  state.pop_back();
  return state;
}

}  // namespace opweave::opset9::scan_formulas
