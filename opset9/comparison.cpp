// Comparisons, tests for special values, and selection by a mask.
#include "elementwise.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;

Value everywhere(Value x, bool answer) { return weave::full(x.context(), x.shape(), answer, boolean); }

/// A test that only floats can pass.
template <Value (*Test)(Value)>
Value float_test(Value x) {
  return is_floating(x.dtype()) ? Test(x) : everywhere(x, false);
}

// These two compare with the largest finite number, since some toolchains cannot hold an infinite constant.
Value is_positive_infinity(Value x) { return x > format_of(x.dtype()).largest(); }
Value is_negative_infinity(Value x) { return x < -format_of(x.dtype()).largest(); }

// NOLINTNEXTLINE(misc-redundant-expression): it is NaN for an infinity
Value is_finite(Value x) { return is_floating(x.dtype()) ? ~is_nan(x - x) : everywhere(x, true); }

Value signbit(Value x) {
  if (is_floating(x.dtype())) return sign_bit(x);
  return x.dtype() == boolean ? everywhere(x, false) : x < 0;
}

Value isclose(Context&, Value a, Value b, const Scalar& rtol, const Scalar& atol, bool equal_nan) {
  Value close = equal(a, b);
  if (equal_nan && is_floating(a.dtype())) close = close | (is_nan(a) & is_nan(b));
  if (rtol.is(0) && atol.is(0)) return close;
  if (!is_floating(a.dtype())) {
    a = cast(a, f32);
    b = cast(b, f32);
  }
  const Value error = abs(a - b);
  return close | ((error < infinity) & (error <= abs(b * rtol) + atol));
}

Value heaviside(Value x, Value at_zero) {
  if (x.dtype() == boolean) return x | at_zero;
  return where(equal(x, 0), at_zero, cast(x > 0, x.dtype()));
}

Value select(Context&, Value condition, Value a, Value b) { return where(cast(condition, boolean), a, b); }

Value masked_fill(Context& cx, Value x, Value mask, const Arg& value) { return select(cx, mask, like(x, value), x); }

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

void add_orderings(Pack& pack) {
  const auto declare = [&](std::initializer_list<const char*> names, Value (*test)(Value, Value)) {
    for (const char* name : names) binary_overloads(pack, name, OPW_PROMOTE_COMMON, formula(test));
  };
  declare({"eq"}, [](Value a, Value b) { return equal(a, b); });
  declare({"ne", "not_equal"}, [](Value a, Value b) { return ~equal(a, b); });
  declare({"lt", "less"}, [](Value a, Value b) { return a < b; });
  declare({"gt", "greater"}, [](Value a, Value b) { return a > b; });
  declare({"le", "less_equal"}, [](Value a, Value b) { return a <= b; });
  declare({"ge", "greater_equal"}, [](Value a, Value b) { return a >= b; });
  pack.expansion("Equal", since(9), formula(expand_equal));
  pack.expansion("LessOrEqual", since(9), [](Context&, Value a, Value b) { return unless(a > b, a, b); });
  pack.expansion("GreaterOrEqual", since(9), [](Context&, Value a, Value b) { return unless(a < b, a, b); });
  pack.expansion("Less", since(9), [](Context&, Value a, Value b) { return b > a; });
  pack.expansion("Greater", since(9), [](Context&, Value a, Value b) { return b < a; });
}

void add_tests(Pack& pack) {
  const std::initializer_list<std::pair<const char*, Value (*)(Value)>> table{
      {"isnan", float_test<is_nan>},
      {"isinf", float_test<is_inf>},
      {"isposinf", float_test<is_positive_infinity>},
      {"isneginf", float_test<is_negative_infinity>},
      {"isfinite", is_finite},
      {"isreal", [](Value x) { return everywhere(x, true); }},
      {"signbit", signbit}};
  for (const auto& [name, test] : table) unary_op(pack, name).rule(since(9), formula(test));
  pack.op("aten::isclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, "
          "bool equal_nan=False) -> Tensor")
      .promotes("self other")
      .rule(since(9), isclose);
  pack.expansion("IsInf", since(9), expand_is_inf);
  pack.expansion("IsNaN", since(9), expand_is_nan);
}

void add_selection(Pack& pack) {
  for (const char* schema : {"aten::where.self(Tensor condition, Tensor self, Tensor other) -> Tensor",
                             "aten::where.ScalarSelf(Tensor condition, Scalar self, Tensor other) -> Tensor",
                             "aten::where.ScalarOther(Tensor condition, Tensor self, Scalar other) -> Tensor",
                             "aten::where.Scalar(Tensor condition, Scalar self, Scalar other) -> Tensor"}) {
    pack.op(schema).promotes("self other").rule(since(9), select);
  }
  pack.op("aten::masked_fill.Scalar(Tensor self, Tensor mask, Scalar value) -> Tensor").rule(since(9), masked_fill);
  pack.op("aten::masked_fill.Tensor(Tensor self, Tensor mask, Tensor value) -> Tensor").rule(since(9), masked_fill);
  pack.op("aten::heaviside(Tensor self, Tensor values) -> Tensor")
      .promotes("self values")
      .rule(since(9), formula(heaviside));
  pack.expansion("Where", since(9), expand_where);
  pack.expansion("Where", since(9), where_in_full);
}

}  // namespace

void add_comparison(Pack& pack) {
  add_orderings(pack);
  add_tests(pack);
  add_selection(pack);
}

}  // namespace opweave::opset9
