// Orthogonal polynomials, whose degree may differ from element to element.
#include "plugins/common/elementwise.hpp"
#include "plugins/common/iteration.hpp"

namespace opweave::opset9::polynomial_rules {
namespace {

using namespace common;

/// A three-term recurrence. The polynomial of degree 0 is 1.
struct Recurrence {
  Value (*first)(Value x);
  /// The polynomial of degree k + 1, from those of degrees k and k - 1.
  Value (*next)(Value x, Value k, Value current, Value previous);
};

Value chebyshev(Value x, Value /*k*/, Value current, Value previous) { return x * 2 * current - previous; }
Value hermite_h(Value x, Value k, Value current, Value previous) { return x * 2 * current - k * 2 * previous; }
Value hermite_he(Value x, Value k, Value current, Value previous) { return x * current - k * previous; }
Value laguerre(Value x, Value k, Value current, Value previous) {
  return ((k * 2 + (1 - x)) * current - k * previous) / (k + 1);
}
Value legendre(Value x, Value k, Value current, Value previous) {
  return ((k * 2 + 1) * x * current - k * previous) / (k + 1);
}

/// PyTorch truncates the degree, and gives 0 for a negative one.
Value evaluate(const Recurrence& recurrence, Value x, Value n) {
  constexpr std::int64_t most_unrolled = 16;
  const Value degree = cast(n, i64);
  const Value first = recurrence.first(x);
  if (const auto known = known_integer(degree); known && *known >= 1 && *known <= most_unrolled) {
    Value previous = like(x, 1);
    Value current = first;
    for (int k = 1; k < *known; ++k)
      previous = std::exchange(current, recurrence.next(x, like(x, k), current, previous));
    return current;
  }
  // The state is the two last polynomials and the steps that remain. A NaN would stay one, so it ends the steps.
  const auto unfinished = [](const Values& state) { return (state[2] > 0) & ~is_nan(state[0]); };
  const auto step = [&](Value index, const Values& state) -> Values {
    const Value next = recurrence.next(x, cast(index + 1, x.dtype()), state[0], state[1]);
    return {where(state[2] > 0, next, state[0]), state[0], state[2] - 1};
  };
  const Value steps = where(degree > 0, degree - 1, 0);
  const Value value = iterate(x.context(), weave::to_end, {first, like(x, 1), steps}, step, unfinished)[0];
  return where(degree > 0, value, cast(equal(degree, 0), x.dtype()));
}

void declare(Pack& pack, const std::string& name, const Callback& rule) {
  for (const char* overload :
       {"(Tensor x, Tensor n)", ".x_scalar(Scalar x, Tensor n)", ".n_scalar(Tensor x, Scalar n)"}) {
    pack.op(name + overload + " -> Tensor").promotes_to_float("x n").rule(since(9), rule);
  }
}

Callback rule_for(Recurrence recurrence) {
  return [recurrence](Context&, Value x, Value n) { return evaluate(recurrence, x, n); };
}

}  // namespace

void add_to(Pack& pack) {
  const auto itself = [](Value x) { return x; };
  const auto twice = [](Value x) { return x * 2; };
  const std::initializer_list<std::tuple<const char*, const char*, Value (*)(Value)>> chebyshev_kinds{
      {"aten::special_chebyshev_polynomial_t", "aten::special_shifted_chebyshev_polynomial_t", itself},
      {"aten::special_chebyshev_polynomial_u", "aten::special_shifted_chebyshev_polynomial_u", twice},
      {"aten::special_chebyshev_polynomial_v", "aten::special_shifted_chebyshev_polynomial_v",
       [](Value x) { return x * 2 - 1; }},
      {"aten::special_chebyshev_polynomial_w", "aten::special_shifted_chebyshev_polynomial_w",
       [](Value x) { return x * 2 + 1; }}};
  for (const auto& [name, shifted, first] : chebyshev_kinds) {
    const Recurrence recurrence{first, chebyshev};
    declare(pack, name, rule_for(recurrence));
    declare(pack, shifted, [recurrence](Context&, Value x, Value n) { return evaluate(recurrence, x * 2 - 1, n); });
  }
  declare(pack, "aten::special_hermite_polynomial_h", rule_for({twice, hermite_h}));
  declare(pack, "aten::special_hermite_polynomial_he", rule_for({itself, hermite_he}));
  declare(pack, "aten::special_laguerre_polynomial_l", rule_for({[](Value x) { return 1 - x; }, laguerre}));
  declare(pack, "aten::special_legendre_polynomial_p", rule_for({itself, legendre}));
}

}  // namespace opweave::opset9::polynomial_rules
