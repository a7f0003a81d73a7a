// Comparisons, tests for special values, and selection by a mask.
#include "opset9/formulas/comparison.hpp"

#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::comparison_rules {
namespace {

using namespace common;
using namespace comparison_formulas;

/// A test that only floats can pass.
template <Value (*Test)(Value)>
Value float_test(Value x) {
  return is_floating(x.dtype()) ? Test(x) : everywhere(x, false);
}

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

void add_orderings(Pack& pack) {
  const auto declare = [&](std::initializer_list<const char*> names, Value (*test)(Value, Value)) {
    for (const char* name : names) binary_overloads(pack, name, OPW_PROMOTE_COMMON, formula(test));
  };
  declare({"aten::eq"}, [](Value a, Value b) { return equal(a, b); });
  declare({"aten::ne", "aten::not_equal"}, [](Value a, Value b) { return ~equal(a, b); });
  declare({"aten::lt", "aten::less"}, [](Value a, Value b) { return a < b; });
  declare({"aten::gt", "aten::greater"}, [](Value a, Value b) { return a > b; });
  declare({"aten::le", "aten::less_equal"}, [](Value a, Value b) { return a <= b; });
  declare({"aten::ge", "aten::greater_equal"}, [](Value a, Value b) { return a >= b; });
}

void add_tests(Pack& pack) {
  const std::initializer_list<std::pair<const char*, Value (*)(Value)>> table{
      {"aten::isnan", float_test<is_nan>},
      {"aten::isinf", float_test<is_inf>},
      {"aten::isposinf", float_test<is_positive_infinity>},
      {"aten::isneginf", float_test<is_negative_infinity>},
      {"aten::isfinite", is_finite},
      {"aten::isreal", [](Value x) { return everywhere(x, true); }},
      {"aten::signbit", signbit}};
  for (const auto& [name, test] : table) unary_op(pack, name).rule(since(9), formula(test));
  pack.op("aten::isclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, "
          "bool equal_nan=False) -> Tensor")
      .promotes("self other")
      .rule(since(9), isclose);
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
}

}  // namespace

void add_to(Pack& pack) {
  add_orderings(pack);
  add_tests(pack);
  add_selection(pack);
}

}  // namespace opweave::opset9::comparison_rules
