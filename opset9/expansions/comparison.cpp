// Expansions of comparisons, tests for special values and Where.
#include "opset9/formulas/comparison.hpp"

namespace opweave::opset9::comparison_expansions {
namespace {

using namespace common;
using namespace comparison_formulas;

/// Not `opposite`, and neither side NaN, which fails every comparison.
Value unless(Value opposite, Value a, Value b) {
  for (const Value& side : {a, b}) {
    const bool may_be_nan = is_floating(side.dtype()) && std::isnan(side.number().value_or(not_a_number));
    if (may_be_nan) opposite = opposite | is_nan(side);
  }
  return ~opposite;
}

Value expand_equal(Value a, Value b) { return a.dtype() == boolean ? ~differ(a, b) : unless((a < b) | (a > b), a, b); }

Value expand_is_inf(Context& cx, Value x) {
  const bool negative = cx.attribute("detect_negative").value_or(1) != 0;
  if (cx.attribute("detect_positive").value_or(1) != 0) return is_positive_infinity(negative ? abs(x) : x);
  return negative ? is_negative_infinity(x) : everywhere(x, false);
}

Value expand_is_nan(Context& cx, Value x) {
  return ~cx.either([&] { return equal(x, x); }, [&] { return (x < 1) | (x > 0); });
}

/// For a Where that does not broadcast.
Value where_in_full(Context& cx, Value condition, Value a, Value b) {
  // These nodes only give the broadcast sizes.
  const Sizes shape = (condition & (cast(a, boolean) & cast(b, boolean))).shape();
  const auto full = [&](Value x) { return weave::expand(cx, x, shape); };
  return where(full(condition), full(a), full(b));
}

Value expand_where(Context&, Value condition, Value a, Value b) {
  if (a.dtype() == boolean) return (condition & a) | (~condition & b);
  if (!is_integer(a.dtype())) decline("a product with a mask would turn the infinities that it drops into NaN");
  return b + (a - b) * cast(condition, a.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  pack.expansion("Equal", since(9), formula(expand_equal));
  pack.expansion("LessOrEqual", since(9), [](Context&, Value a, Value b) { return unless(a > b, a, b); });
  pack.expansion("GreaterOrEqual", since(9), [](Context&, Value a, Value b) { return unless(a < b, a, b); });
  pack.expansion("Less", since(9), [](Context&, Value a, Value b) { return b > a; });
  pack.expansion("Greater", since(9), [](Context&, Value a, Value b) { return b < a; });
  pack.expansion("IsInf", since(9), expand_is_inf);
  pack.expansion("IsNaN", since(9), expand_is_nan);
  pack.expansion("Where", since(9), expand_where);
  pack.expansion("Where", since(9), where_in_full);
}

}  // namespace opweave::opset9::comparison_expansions
