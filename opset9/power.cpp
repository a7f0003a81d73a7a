// Powers, exponentials and logarithms.
#include "elementwise.hpp"
#include "iteration.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;
using std::numbers::ln2;

Value rsqrt(Value x) { return unary("Reciprocal", sqrt(x)); }

Value power_by_squaring(Value base, std::int64_t exponent) {
  if (exponent == 0) return weave::full(base.context(), base.shape(), 1, base.dtype());
  if (exponent == 1) return base;
  const Value even_part = square(power_by_squaring(base, exponent / 2));
  return exponent % 2 == 0 ? even_part : even_part * base;
}

/// Takes (product, base, exponent) one binary digit of the exponent further.
Values squaring_step(Value /*index*/, const Values& state) {
  const Value half = state[2] / 2;
  return {where(state[2] > half * 2, state[0] * state[1], state[0]), square(state[1]), half};
}

/// Exact, and wrapping as in PyTorch. onnxruntime's Pow takes integers through doubles.
Value integer_power(Value base, Value exponent) {
  if (const auto known = known_integer(exponent); known && *known >= 0) return power_by_squaring(base, *known);
  // A negative power truncates to 0, except that of 1 or -1, for which only the exponent's parity counts.
  const Value negative = exponent < 0;
  Values state{like(base, 1), base, where(negative, exponent / 2 * 2 - exponent, exponent)};
  if (known_integer(base).value_or(1) % 2 == 0) {  // Its 64th power wraps to 0, so seven digits do, without a loop.
    state[2] = minimum(state[2], 64);
    for (int digit = 0; digit < 7; ++digit) state = squaring_step({}, state);
  } else {
    state = iterate(base.context(), 64, state, squaring_step, [](const Values& now) { return now[2] > 0; });
  }
  return where(negative & ~equal(abs(base), 1), 0, state[0]);
}

Value pow(Value base, Value exponent) {
  if (base.dtype() == boolean) return base | ~exponent;
  return is_integer(base.dtype()) ? integer_power(base, exponent) : base.context().op("Pow", {base, exponent});
}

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

Value expand_pow(Context&, Value base, Value exponent) {
  if (is_integer(base.dtype()) && is_integer(exponent.dtype())) return pow(base, cast(exponent, base.dtype()));
  if (is_integer(base.dtype())) decline("an integer base needs an integer exponent");
  if (base.dtype() != exponent.dtype()) return pow(base, cast(exponent, base.dtype()));
  const double known = known_scalar(exponent).value_or(not_a_number);
  if (known != std::floor(known) || std::abs(known) > 64) decline("without Pow, needs a small whole exponent");
  const Value power = power_by_squaring(base, static_cast<std::int64_t>(std::abs(known)));
  return known < 0 ? 1 / power : power;
}

/// Equal operands are apart, since the gap between equal infinities is NaN.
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
  unary_op(pack, "square").rule(since(9), [](Context&, Value x) {
    return square(x.dtype() == boolean ? cast(x, i64) : x);
  });
  unary_op(pack, "rsqrt").promotes_to_float("self").rule(since(9), formula(rsqrt));
  pack.expansion("Pow", since(9), expand_pow);
}

void add_of_two(Pack& pack) {
  const auto declare = [](Operator op, Value (*function)(Value, Value)) {
    op.promotes_to_float("self other").computes_in_float32().rule(since(9), formula(function));
  };
  declare(binary_op(pack, "logaddexp"), logaddexp);
  declare(binary_op(pack, "logaddexp2"), logaddexp2);
  declare(binary_op(pack, "hypot"), hypot);
  declare(binary_op(pack, "xlogy.Tensor"), times_log<log>);
  declare(binary_op(pack, "xlogy.Scalar_Self", "Scalar"), times_log<log>);
  declare(binary_op(pack, "xlogy.Scalar_Other", "Tensor", "Scalar"), times_log<log>);
  for (const auto& [name, function] : {std::pair{std::string("special_xlogy"), &times_log<log>},
                                       std::pair{std::string("special_xlog1py"), &times_log<log1p>}}) {
    declare(binary_op(pack, name), function);
    declare(binary_op(pack, name + ".self_scalar", "Scalar"), function);
    declare(binary_op(pack, name + ".other_scalar", "Tensor", "Scalar"), function);
  }
}

}  // namespace

void add_power(Pack& pack) {
  add_pow(pack);
  add_of_two(pack);
  float_functions(pack, {{{"exp2", "special_exp2"}, exp2},
                         {{"expm1", "special_expm1"}, expm1},
                         {{"log1p", "special_log1p"}, log1p},
                         {{"log2"}, log_in_base<2>},
                         {{"log10"}, log_in_base<10>},
                         {{"special_entr"}, entr}});
  for (const char* schema : {"aten::logit(Tensor self, float? eps=None) -> Tensor",
                             "aten::special_logit(Tensor self, float? eps=None) -> Tensor"}) {
    pack.op(schema).promotes_to_float("self").computes_in_float32().rule(since(9), logit);
  }
}

}  // namespace opweave::opset9
