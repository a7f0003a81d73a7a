// Expansions of Mod.
#include "opset9/formulas/division.hpp"

namespace opweave::opset9::division_expansions {
namespace {

using namespace common;
using namespace division_formulas;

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

}  // namespace

void add_to(Pack& pack) { pack.expansion("Mod", since(9), expand_mod); }

}  // namespace opweave::opset9::division_expansions
