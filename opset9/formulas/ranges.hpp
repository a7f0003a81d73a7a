// How many steps a range has.
#pragma once

#include <cmath>

#include "plugins/common/moving.hpp"

namespace opweave::opset9::ranges_formulas {

using namespace common;

inline SymInt steps_between(SymInt start, SymInt end, SymInt step) { return max(ceil_div(end - start, step), 0); }

inline SymInt steps_between(Context& cx, Value start, Value end, Value step) {
  if (!is_floating(start.dtype())) return steps_between(cx.to_size(start), cx.to_size(end), cx.to_size(step));
  return max(cx.to_size(cx.cast(cx.op("Ceil", {(end - start) / step}), i64)), 0);
}

}  // namespace opweave::opset9::ranges_formulas
