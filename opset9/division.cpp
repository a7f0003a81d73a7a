// Quotients and remainders. ONNX's integer Div truncates, and its Mod on floats takes the dividend's sign.
#include "elementwise.hpp"
#include "iteration.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;

/// With the dividend's sign. Integers avoid Mod, which onnxruntime computes through doubles when fmod=1.
Value fmod(Value a, Value b) {
  return is_floating(a.dtype()) ? a.context().op("Mod", {a, b}, {{"fmod", 1}}) : a - a / b * b;
}

/// Whether the truncated quotient, which left `rest`, lies above the floored one.
Value overshoots(Value rest, Value b) {
  if (const auto known = known_scalar(b)) return *known < 0 ? rest > 0 : rest < 0;
  return ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
}

Value remainder_from_fmod(Value a, Value b) {
  const Value rest = fmod(a, b);
  return where(overshoots(rest, b), rest + b, rest);
}

/// A trace computes sizes as tensors of rank 0. They stay symbolic, so that the shapes made of them are known.
std::optional<Value> divide_sizes(Value a, Value b, SymInt (*operation)(SymInt, SymInt)) {
  const auto size_in = [](Value x) -> std::optional<SymInt> {
    const auto elements = x.dtype() == i64 && x.has_rank() && x.rank() == 0 ? x.elements() : std::nullopt;
    return elements ? std::optional(elements->front().as<SymInt>()) : std::nullopt;
  };
  const std::optional<SymInt> x = size_in(a);
  const std::optional<SymInt> y = size_in(b);
  if (!x || !y || y->lowest() < 0 || y->is(0)) return std::nullopt;
  return a.context().tensor(operation(*x, *y), i64);
}

/// With the divisor's sign.
Value remainder(Value a, Value b) {
  if (const auto rest = divide_sizes(a, b, [](SymInt x, SymInt y) { return x % y; })) return *rest;
  return is_floating(a.dtype()) ? remainder_from_fmod(a, b) : a.context().op("Mod", {a, b}, {{"fmod", 0}});
}

/// Long division in float64, where each step is exact: a digit of 26 bits times a divisor of 24 fits.
Value fmod_by_long_division(Value a, Value b) {
  if (a.dtype() == f64) decline("an exact remainder of float64 needs Mod, from opset 10");
  constexpr int digit_bits = 26;
  const FloatFormat format = format_of(a.dtype());
  const double known = std::abs(b.number().value_or(0));
  const int lowest = std::isnormal(known) ? std::ilogb(known) : format.min_exponent - format.digits;
  const Value divisor = minimum(abs(cast(b, f64)), format.largest() * 2);  // so that 0 * divisor is 0
  Value rest = abs(cast(a, f64));
  for (int digit = (format.max_exponent - lowest - 1) / digit_bits; digit >= 0; --digit) {
    const Value unit = divisor * std::ldexp(1.0, digit * digit_bits);
    rest = rest - floor(rest / unit) * unit;
  }
  return negate_if(a < 0, cast(rest, a.dtype()));
}

Value expand_mod(Context& cx, Value a, Value b) {
  if (is_floating(a.dtype())) return fmod_by_long_division(a, b);
  const bool truncates = cx.attribute("fmod").value_or(0) != 0 || is_unsigned(a.dtype());
  return truncates ? fmod(a, b) : remainder_from_fmod(a, b);
}

/// Python's //. For floats that is not floor(a / b), since the quotient may round up to a whole number.
Value floor_divide(Value a, Value b) {
  if (const auto quotient = divide_sizes(a, b, [](SymInt x, SymInt y) { return x / y; })) return *quotient;
  if (is_unsigned(a.dtype())) return a / b;
  const Value rest = fmod(a, b);
  const Value excess = cast(overshoots(rest, b), a.dtype());
  if (!is_floating(a.dtype())) return a / b - excess;
  const Value quotient = round((a - rest) / b - excess);
  return known_scalar(b).value_or(0) != 0 ? quotient : where(equal(b, 0), a / b, quotient);
}

Value true_divide(Value a, Value b) { return a / b; }

Value divide(Context& cx, Value a, Value b, std::optional<std::string_view> rounding_mode) {
  if (!rounding_mode) return cx.call("aten::div.Tensor", {a, b});
  if (*rounding_mode == "floor") return cx.call("aten::floor_divide", {a, b});
  if (*rounding_mode != "trunc") decline("the rounding mode must be 'trunc', 'floor' or None");
  return is_floating(a.dtype()) ? trunc(a / b) : a / b;
}

/// Euclid's algorithm, which takes fewer than 1.5 steps a bit.
Value gcd(Value a, Value b) {
  const auto step = [](Value, const Values& pair) -> Values {
    const Value done = equal(pair[1], 0);
    return {where(done, pair[0], pair[1]), fmod(pair[0], where(done, 1, pair[1]))};
  };
  const auto unfinished = [](const Values& pair) { return ~equal(pair[1], 0); };
  return iterate(a.context(), 2 * bits_of(a.dtype()), {abs(a), abs(b)}, step, unfinished)[0];
}

Value lcm(Value a, Value b) {
  const Value divisor = gcd(a, b);
  return abs(a / where(equal(divisor, 0), 1, divisor) * b);
}

}  // namespace

void add_division(Pack& pack) {
  for (const char* name : {"div", "divide", "true_divide"}) {
    binary_overloads(pack, name, OPW_PROMOTE_FLOATING, formula(true_divide));
  }
  for (const char* head : {"div.Tensor_mode(Tensor self, Tensor", "divide.Tensor_mode(Tensor self, Tensor",
                           "div.Scalar_mode(Tensor self, Scalar", "divide.Scalar_mode(Tensor self, Scalar"}) {
    pack.op("aten::" + std::string(head) + " other, *, str? rounding_mode) -> Tensor")
        .promotes("self other", OPW_PROMOTE_ARITHMETIC)
        .computes_in_float32()
        .rule(since(9), divide);
  }
  for (Operator op : {binary_op(pack, "floor_divide"), binary_op(pack, "floor_divide.Scalar", "Tensor", "Scalar")}) {
    op.promotes("self other", OPW_PROMOTE_ARITHMETIC).computes_in_float32().rule(since(9), formula(floor_divide));
  }
  binary_overloads(pack, "fmod", OPW_PROMOTE_COMMON, formula(fmod));
  binary_overloads(pack, "remainder", OPW_PROMOTE_COMMON, formula(remainder));
  binary_op(pack, "remainder.Scalar_Tensor", "Scalar").promotes("self other").rule(since(9), formula(remainder));
  binary_op(pack, "gcd").promotes("self other").rule(since(9), formula(gcd));
  binary_op(pack, "lcm").promotes("self other").rule(since(9), formula(lcm));
  pack.expansion("Mod", since(9), expand_mod);
}

}  // namespace opweave::opset9
