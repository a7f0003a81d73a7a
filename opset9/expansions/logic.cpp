// Expansions of logical and bitwise operators.
#include "opset9/formulas/logic.hpp"

#include "plugins/common/cost.hpp"

namespace opweave::opset9::logic_expansions {
namespace {

using namespace common;
using namespace logic_formulas;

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
  constexpr std::int64_t few = 1 << 12;
  const auto is_large = [&](Value x) { return !cx.is_constant(x) && (!x.has_rank() || x.numel().highest() > few); };
  if (is_large(a) || is_large(b)) warn_costly(cx, "the model combines integers bit by bit", "BitwiseAnd", 18);
  return cast(and_bit_by_bit(cx, cast(a, i64), cast(b, i64), bits_of(a.dtype())), a.dtype());
}

Value common_bits(Value a, Value b) { return a.context().op("BitwiseAnd", {a, b}); }

}  // namespace

void add_to(Pack& pack) {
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

}  // namespace opweave::opset9::logic_expansions
