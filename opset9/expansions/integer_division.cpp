// The expansion of Div for integers, for toolchains whose own is rounded like a float.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::integer_division_expansions {
namespace {

using namespace common;

/// Unlike the magnitude itself, this fits for the lowest integer too.
Value negated_magnitude(Value x) { return minimum(x, 0 - x); }

/// Long division, whose digits of 20 bits are estimated in float32. Each estimate is a little too small, so that what
/// is left keeps its sign and never overflows. In the end it holds the divisor once at most.
Value expand_div(Context& cx, Value a, Value b) {
  const DType dtype = a.dtype();
  if (dtype != i32 && dtype != i64) decline("has another form only for signed integers");
  const Value factor = (1 - std::ldexp(1.0, -21)) / cast(b, f32);
  Value quotient = cx.tensor(0, dtype);
  Value rest = a;
  for (int bits = 0; bits < bits_of(dtype); bits += 20) {
    const Value digit = cast(cast(rest, f32) * factor, dtype);
    quotient = quotient + digit;
    rest = rest - digit * b;
  }
  const Value sign = 1 - cast(differ(a < 0, b < 0), dtype) * 2;
  return quotient + sign * cast(negated_magnitude(rest) <= negated_magnitude(b), dtype);
}

}  // namespace

void add_to(Pack& pack) { pack.expansion("Div", since(9), expand_div); }

}  // namespace opweave::opset9::integer_division_expansions
