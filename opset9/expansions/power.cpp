// Expansions of Pow.
#include "opset9/formulas/power.hpp"

namespace opweave::opset9::power_expansions {
namespace {

using namespace common;
using namespace power_formulas;

Value expand_pow(Context&, Value base, Value exponent) {
  if (is_integer(base.dtype()) && is_integer(exponent.dtype())) return pow(base, cast(exponent, base.dtype()));
  if (is_integer(base.dtype())) decline("an integer base needs an integer exponent");
  if (base.dtype() != exponent.dtype()) return pow(base, cast(exponent, base.dtype()));
  const double known = known_scalar(exponent).value_or(not_a_number);
  if (known != std::floor(known) || std::abs(known) > 64) decline("without Pow, needs a small whole exponent");
  const Value power = power_by_squaring(base, static_cast<std::int64_t>(std::abs(known)));
  return known < 0 ? 1 / power : power;
}

}  // namespace

void add_to(Pack& pack) { pack.expansion("Pow", since(9), expand_pow); }

}  // namespace opweave::opset9::power_expansions
