// Quotients and remainders. ONNX's integer Div truncates, and its Mod on floats takes the dividend's sign.
#include "opset9/formulas/division.hpp"

#include "plugins/common/elementwise.hpp"
#include "plugins/common/iteration.hpp"

namespace opweave::opset9::division_rules {
namespace {

using namespace common;
using namespace division_formulas;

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

void add_to(Pack& pack) {
  for (const char* name : {"aten::div", "aten::divide", "aten::true_divide"}) {
    binary_overloads(pack, name, OPW_PROMOTE_FLOATING, formula(true_divide));
  }
  for (const char* head :
       {"aten::div.Tensor_mode(Tensor self, Tensor", "aten::divide.Tensor_mode(Tensor self, Tensor",
        "aten::div.Scalar_mode(Tensor self, Scalar", "aten::divide.Scalar_mode(Tensor self, Scalar"}) {
    pack.op(std::string(head) + " other, *, str? rounding_mode) -> Tensor")
        .promotes("self other", OPW_PROMOTE_ARITHMETIC)
        .computes_in_float32()
        .rule(since(9), divide);
  }
  for (Operator op :
       {binary_op(pack, "aten::floor_divide"), binary_op(pack, "aten::floor_divide.Scalar", "Tensor", "Scalar")}) {
    op.promotes("self other", OPW_PROMOTE_ARITHMETIC).computes_in_float32().rule(since(9), formula(floor_divide));
  }
  binary_overloads(pack, "aten::fmod", OPW_PROMOTE_COMMON, formula(fmod));
  binary_overloads(pack, "aten::remainder", OPW_PROMOTE_COMMON, formula(remainder));
  binary_op(pack, "aten::remainder.Scalar_Tensor", "Scalar").promotes("self other").rule(since(9), formula(remainder));
  binary_op(pack, "aten::gcd").promotes("self other").rule(since(9), formula(gcd));
  binary_op(pack, "aten::lcm").promotes("self other").rule(since(9), formula(lcm));
}

}  // namespace opweave::opset9::division_rules
