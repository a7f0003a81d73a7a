// Powers, exponentials and logarithms.
#include "opset9/formulas/power.hpp"

#include "plugins/common/elementwise.hpp"
#include "plugins/common/iteration.hpp"

namespace opweave::opset9::power_rules {
namespace {

using namespace common;
using namespace power_formulas;

using std::numbers::ln2;

Value rsqrt(Value x) { return unary("Reciprocal", sqrt(x)); }

/// PyTorch takes roots for these two numbers, which differs from Pow at minus infinity.
Value pow_by_number(Value base, Value exponent) {
  const auto known = known_scalar(exponent);
  if (known == 0.5) return sqrt(base);
  if (known == -0.5) return rsqrt(base);
  return known == 1.0 ? base : pow(base, exponent);
}

Value float_power(Context& cx, const Arg& base, const Arg& exponent) {
  const bool by_number = exponent.kind() != OPW_TENSOR;
  return (by_number ? pow_by_number : pow)(cx.tensor(base, f64), cx.tensor(exponent, f64));
}

/// Equal operands are a special case, since the gap between equal infinities is NaN.
Value gap(Value a, Value b) { return where(equal(a, b), 0, abs(a - b)); }
Value logaddexp(Value a, Value b) { return maximum(a, b) + log1p(exp(-gap(a, b))); }
Value logaddexp2(Value a, Value b) { return maximum(a, b) + log1p(exp2(-gap(a, b))) / ln2; }

template <Value (*Log)(Value)>
Value times_log(Value x, Value y) {
  return where(equal(x, 0) & ~is_nan(y), 0, x * Log(y));
}

Value logit(Context&, Value x, std::optional<double> eps) {
  if (eps && *eps >= 0) x = where(x < *eps, *eps, minimum(x, 1 - like(x, *eps)));
  return log(x / (1 - x));
}

Value entr(Value x) { return where(x < 0, -infinity, where(equal(x, 0), 0, -x * log(x))); }

/// A whole logarithm comes out whole, as programs floor it; a quotient of two rounded logarithms may fall short.
template <int Base>
Value log_in_base(Value x) {
  const Value quotient = log(x) / std::log(Base);
  const Value whole = floor(quotient + 0.5);
  return where(equal(x.context().op("Pow", {like(x, Base), whole}), x), whole, quotient);
}

/// Scales by the larger side, so that no square overflows.
Value hypot(Value a, Value b) {
  const Value larger = maximum(abs(a), abs(b));
  const Value ratio = where(larger > 0, minimum(abs(a), abs(b)) / larger, 0);
  return where(is_inf(a) | is_inf(b), infinity, larger * sqrt(square(ratio) + 1));
}

void add_pow(Pack& pack) {
  const auto declare = [&](const char* schema, Value (*function)(Value, Value)) {
    pack.op(schema).promotes("self exponent").rule(since(9), formula(function));
  };
  declare("aten::pow.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor", pow);
  declare("aten::pow.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor", pow_by_number);
  declare("aten::pow.Scalar(Scalar self, Tensor exponent) -> Tensor", pow);
  for (const char* schema : {"aten::float_power.Tensor_Tensor(Tensor self, Tensor exponent) -> Tensor",
                             "aten::float_power.Tensor_Scalar(Tensor self, Scalar exponent) -> Tensor",
                             "aten::float_power.Scalar(Scalar self, Tensor exponent) -> Tensor"}) {
    pack.op(schema).rule(since(9), float_power);
  }
  unary_op(pack, "aten::square").rule(since(9), [](Context&, Value x) {
    return square(x.dtype() == boolean ? cast(x, i64) : x);
  });
  unary_op(pack, "aten::rsqrt").promotes_to_float("self").rule(since(9), formula(rsqrt));
}

void add_of_two(Pack& pack) {
  const auto declare = [](Operator op, Value (*function)(Value, Value)) {
    op.promotes_to_float("self other").computes_in_float32().rule(since(9), formula(function));
  };
  declare(binary_op(pack, "aten::logaddexp"), logaddexp);
  declare(binary_op(pack, "aten::logaddexp2"), logaddexp2);
  declare(binary_op(pack, "aten::hypot"), hypot);
  declare(binary_op(pack, "aten::xlogy.Tensor"), times_log<log>);
  declare(binary_op(pack, "aten::xlogy.Scalar_Self", "Scalar"), times_log<log>);
  declare(binary_op(pack, "aten::xlogy.Scalar_Other", "Tensor", "Scalar"), times_log<log>);
  for (const auto& [name, function] : {std::pair{std::string("aten::special_xlogy"), &times_log<log>},
                                       std::pair{std::string("aten::special_xlog1py"), &times_log<log1p>}}) {
    declare(binary_op(pack, name), function);
    declare(binary_op(pack, name + ".self_scalar", "Scalar"), function);
    declare(binary_op(pack, name + ".other_scalar", "Tensor", "Scalar"), function);
  }
}

}  // namespace

void add_to(Pack& pack) {
  add_pow(pack);
  add_of_two(pack);
  float_functions(pack, {{{"aten::exp2", "aten::special_exp2"}, exp2},
                         {{"aten::expm1", "aten::special_expm1"}, expm1},
                         {{"aten::log1p", "aten::special_log1p"}, log1p},
                         {{"aten::log2"}, log_in_base<2>},
                         {{"aten::log10"}, log_in_base<10>},
                         {{"aten::special_entr"}, entr}});
  for (const char* schema : {"aten::logit(Tensor self, float? eps=None) -> Tensor",
                             "aten::special_logit(Tensor self, float? eps=None) -> Tensor"}) {
    pack.op(schema).promotes_to_float("self").computes_in_float32().rule(since(9), logit);
  }
}

}  // namespace opweave::opset9::power_rules
