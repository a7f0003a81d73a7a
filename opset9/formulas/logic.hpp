// Bit shifts as products and quotients.
#pragma once

#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::logic_formulas {

using namespace common;

inline Ints powers_of_two(int count) {
  Ints powers;
  for (int i = 0; i < count; ++i) powers.push_back(static_cast<std::int64_t>(std::uint64_t{1} << i));
  return powers;
}

/// How many bits carry the magnitude.
inline int value_bits(DType dtype) { return bits_of(dtype) - (is_unsigned(dtype) ? 0 : 1); }

/// PyTorch treats a count that is negative or too large as one that shifts every bit out.
inline Value within(Value count, int limit) { return where((count < 0) | (count > limit), limit, count); }

/// BitShift takes only unsigned integers, so shifts are products and quotients.
inline Value shift_left(Value x, Value count) {
  Context& cx = x.context();
  const int bits = bits_of(x.dtype());
  Ints factors = powers_of_two(bits);
  factors.push_back(0);
  return x * cast(cx.op("Gather", {cx.tensor(factors, i64), within(cast(count, i64), bits)}, {{"axis", 0}}), x.dtype());
}

inline Value shift_right(Value x, Value count) {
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

}  // namespace opweave::opset9::logic_formulas
