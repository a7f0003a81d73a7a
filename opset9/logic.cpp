// Logical and bitwise operators. Integers are in two's complement, and sums and products wrap.
#include "elementwise.hpp"

namespace opweave::opset9 {
namespace {

using namespace elementwise;

Ints powers_of_two(int count) {
  Ints powers;
  for (int i = 0; i < count; ++i) powers.push_back(static_cast<std::int64_t>(std::uint64_t{1} << i));
  return powers;
}

/// How many bits carry the magnitude.
int value_bits(DType dtype) { return bits_of(dtype) - (is_unsigned(dtype) ? 0 : 1); }

/// PyTorch treats a count that is negative or too large as one that shifts every bit out.
Value within(Value count, int limit) { return where((count < 0) | (count > limit), limit, count); }

/// BitShift takes only unsigned integers, so shifts are products and quotients.
Value shift_left(Value x, Value count) {
  Context& cx = x.context();
  const int bits = bits_of(x.dtype());
  Ints factors = powers_of_two(bits);
  factors.push_back(0);
  return x * cast(cx.op("Gather", {cx.tensor(factors, i64), within(cast(count, i64), bits)}, {{"axis", 0}}), x.dtype());
}

Value shift_right(Value x, Value count) {
  const int bits = value_bits(x.dtype());
  count = cast(count, i64);
  const Value divisor = shift_left(like(x, 1), within(count, bits - 1));
  const auto truncated = [&](Value dividend) {
    return dividend / divisor * cast(within(count, bits) < bits, x.dtype());
  };
  if (is_unsigned(x.dtype())) return truncated(x);
  const Value negative = cast(x < 0, x.dtype());  // Div rounds these up, and a shift rounds down.
  return truncated(x + negative) - negative;
}

Value expand_bit_shift(Context& cx, Value x, Value count) {
  return cx.attribute("direction").as<std::string_view>() == "LEFT" ? shift_left(x, count) : shift_right(x, count);
}

/// Spreads each number's bits along a new last axis, multiplies them, and weighs them back together.
Value and_bit_by_bit(Context& cx, Value a, Value b, int bits) {
  constexpr std::int64_t sign = std::numeric_limits<std::int64_t>::min();
  const Value weights = cx.tensor(powers_of_two(std::min(bits, 63)), i64);
  const auto bits_in = [&](Value x) {
    const Value shifted = weave::unsqueeze(cx, where(x < 0, x - sign, x), {-1}) / weights;
    return shifted - shifted / 2 * 2;
  };
  const Value low = cx.op("MatMul", {bits_in(a) * bits_in(b), weights});
  return bits < 64 ? low : where((a < 0) & (b < 0), low + sign, low);
}

Value expand_bitwise_and(Context& cx, Value a, Value b) {
  if (known_integer(a)) std::swap(a, b);
  const std::int64_t mask = known_integer(b).value_or(-1);
  if (mask >= 0 && mask < powers_of_two(value_bits(a.dtype())).back() && (mask & (mask + 1)) == 0) {
    return cx.op("Mod", {a, mask + 1}, {{"fmod", 0}});
  }
  return cast(and_bit_by_bit(cx, cast(a, i64), cast(b, i64), bits_of(a.dtype())), a.dtype());
}

Value common_bits(Value a, Value b) { return a.context().op("BitwiseAnd", {a, b}); }

void add_connective(Pack& pack, const std::string& word, const std::string& node) {
  binary_op(pack, "logical_" + word).rule(since(9), [node](Context& cx, Value a, Value b) {
    return cx.op(node.c_str(), {cast(a, boolean), cast(b, boolean)});
  });
  const Callback bitwise = [node](Context& cx, Value a, Value b) {
    return cx.op((a.dtype() == boolean ? node : "Bitwise" + node).c_str(), {a, b});
  };
  binary_overloads(pack, "bitwise_" + word, OPW_PROMOTE_COMMON, bitwise);
  binary_overloads(pack, "__" + word + "__", OPW_PROMOTE_COMMON, bitwise);
  binary_op(pack, "bitwise_" + word + ".Scalar_Tensor", "Scalar").promotes("self other").rule(since(9), bitwise);
}

void add_shift(Pack& pack, const std::string& name, const std::string& python_name, const Callback& rule) {
  binary_overloads(pack, python_name, OPW_PROMOTE_COMMON, rule);
  for (Operator op : {binary_op(pack, name + ".Tensor"), binary_op(pack, name + ".Tensor_Scalar", "Tensor", "Scalar"),
                      binary_op(pack, name + ".Scalar_Tensor", "Scalar")}) {
    op.promotes("self other").rule(since(9), rule);
  }
}

void add_expansions(Pack& pack) {
  const auto expand = [&](const char* op, Value (*function)(Value, Value)) {
    pack.expansion(op, since(9), formula(function));
  };
  // In float32, which a toolchain that lacks logic is the surest to have.
  pack.expansion("Not", since(9), [](Context&, Value x) { return cast(1 - cast(x, f32), boolean); });
  expand("And", [](Value a, Value b) { return cast(cast(a, f32) * cast(b, f32), boolean); });
  expand("Or", [](Value a, Value b) { return cast(cast(a, f32) + cast(b, f32), boolean); });
  expand("Xor", [](Value a, Value b) { return cast(cast(a, f32) - cast(b, f32), boolean); });

  pack.expansion("BitwiseNot", since(9), [](Context& cx, Value x) { return cast(cx.tensor(-1), x.dtype()) - x; });
  pack.expansion("BitwiseAnd", since(9), expand_bitwise_and);
  expand("BitwiseOr", [](Value a, Value b) { return a - common_bits(a, b) + b; });
  expand("BitwiseXor", [](Value a, Value b) { return (a - common_bits(a, b)) + (b - common_bits(a, b)); });
  pack.expansion("BitShift", since(9), expand_bit_shift);
}

}  // namespace

void add_logic(Pack& pack) {
  add_connective(pack, "and", "And");
  add_connective(pack, "or", "Or");
  add_connective(pack, "xor", "Xor");
  unary_op(pack, "logical_not").rule(since(9), [](Context&, Value x) { return ~cast(x, boolean); });
  unary_op(pack, "bitwise_not").rule(since(9), [](Context&, Value x) {
    return unary(x.dtype() == boolean ? "Not" : "BitwiseNot", x);
  });
  add_shift(pack, "bitwise_left_shift", "__lshift__", formula(shift_left));
  add_shift(pack, "bitwise_right_shift", "__rshift__", formula(shift_right));
  add_expansions(pack);
}

}  // namespace opweave::opset9
