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

constexpr int digit_bits = 16;
constexpr std::int64_t digit_base = std::int64_t{1} << digit_bits;

/// A negative number's complement is not negative, and the other way round. `flag` is 0 or 1.
Value complement_if(Value flag, Value x) { return x * (1 - flag * 2) - flag; }

/// The bits of a number that is not negative, the lowest first, as [..., digits, 16].
Value bits_in(Context& cx, Value x, int digits) {
  Values rests{weave::unsqueeze(cx, x, {-1, -2})};
  while (std::ssize(rests) < digits) rests.push_back(rests.back() / digit_base);
  const Value shifted = weave::concat(cx, rests, -2) / cx.tensor(powers_of_two(digit_bits), i64);
  return shifted - shifted / 2 * 2;
}

/// Multiplies the numbers' bits, and weighs them back together. No value on the way is larger than the operands or a
/// digit, so that a toolchain which keeps 32 bits is right for numbers that fit them.
Value and_bit_by_bit(Context& cx, Value a, Value b, int bits) {
  const int digits = std::max(bits / digit_bits, 1);
  const auto sign_of = [](Value x) { return cast(x < 0, i64); };
  const auto flipped = [&](Value each, Value x_sign) {
    const Value flag = weave::unsqueeze(cx, x_sign, {-1, -2});
    return each * (1 - flag * 2) + flag;
  };
  const auto bits_of_signed = [&](Value x) {
    return flipped(bits_in(cx, complement_if(sign_of(x), x), digits), sign_of(x));
  };
  const Value sign = sign_of(a) * sign_of(b);
  const Value weighed =
      flipped(bits_of_signed(a) * bits_of_signed(b), sign) * cx.tensor(powers_of_two(digit_bits), i64);
  const Value sums = weave::reduce(cx, "ReduceSum", weighed, {-1}, false);
  Value result = cx.tensor(0, i64);
  for (int digit = digits - 1; digit >= 0; --digit) {
    result = result * digit_base + cx.op("Gather", {sums, cx.tensor(digit, i64)}, {{"axis", sums.rank() - 1}});
  }
  return complement_if(sign, result);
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
