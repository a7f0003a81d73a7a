// Expansions of Range.
#include "opset9/formulas/ranges.hpp"

namespace opweave::opset9::ranges_expansions {
namespace {

using namespace common;
using namespace ranges_formulas;

/// NonZero of a row of ones counts from 0.
Value expand_range(Context& cx, Value start, Value end, Value step) {
  const SymInt count = steps_between(cx, start, end, step);
  const Value row = cx.assume_shape(cx.op("NonZero", {weave::full(cx, {count}, true, boolean)}), {1, count});
  return cx.cast(weave::squeeze(cx, row, {0}), start.dtype()) * step + start;
}

}  // namespace

void add_to(Pack& pack) { pack.expansion("Range", since(9), expand_range); }

}  // namespace opweave::opset9::ranges_expansions
