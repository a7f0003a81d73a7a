// Expansions of signs and rounding.
#include "plugins/common/elementwise.hpp"

namespace opweave::opset9::unary_expansions {
namespace {

using namespace common;

/// Halves go to the even neighbour.
Value expand_round(Value x) {
  const Value below = floor(x);
  const Value rest = x - below;
  return below + where(rest < 0.5, 0, where(rest > 0.5, 1, cast(parity(below) > 0.5, x.dtype())));
}

}  // namespace

void add_to(Pack& pack) {
  const auto expand = [&](const char* op, Value (*function)(Value)) {
    pack.expansion(op, since(9), formula(function));
  };
  expand("Abs", [](Value x) { return is_unsigned(x.dtype()) ? x : maximum(x, 0 - x); });
  expand("Neg", [](Value x) { return is_unsigned(x.dtype()) ? 0 - x : x * -1; });
  expand("Sign", [](Value x) { return cast(x > 0, x.dtype()) - cast(x < 0, x.dtype()); });
  expand("Reciprocal", [](Value x) { return 1 / x; });
  expand("Ceil", [](Value x) { return -floor(-x); });
  expand("Floor", [](Value x) { return -ceil(-x); });
  expand("Round", expand_round);
}

}  // namespace opweave::opset9::unary_expansions
