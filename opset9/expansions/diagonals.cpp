// Expansions of EyeLike and Trilu.
#include "opset9/formulas/diagonals.hpp"

namespace opweave::opset9::diagonals_expansions {
namespace {

using namespace common;
using namespace diagonals_formulas;

Value expand_eye_like(Context& cx, Value x) {
  return cx.cast(on_diagonal(cx, x.size(0), x.size(1), cx.attribute("k").value_or<SymInt>(0)),
                 cx.attribute("dtype").value_or(x.dtype()));
}

/// A product with the mask would turn an infinity into NaN.
Value expand_trilu(Context& cx, Value x, std::optional<Value> offset) {
  const Value edge = diagonal_columns(cx, x.size(-2), offset ? Arg(offset) : Arg(0));
  const Value columns = weave::iota(cx, x.size(-1));
  const Value outside = cx.attribute("upper").value_or(true) ? columns < edge : columns > edge;
  return x.dtype() == boolean ? ~outside & x : where(outside, 0, x);
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("EyeLike", since(9), expand_eye_like);
  pack.expansion("Trilu", since(9), expand_trilu);
}

}  // namespace opweave::opset9::diagonals_expansions
