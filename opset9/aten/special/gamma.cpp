// The gamma function's relatives. Each moves its argument up by a recurrence, to where an asymptotic series holds.
#include "plugins/common/elementwise.hpp"
#include "plugins/common/iteration.hpp"

namespace opweave::opset9::gamma_rules {
namespace {

using namespace common;

constexpr int shift = 10;
/// The Bernoulli numbers B2, B4 and so on: enough for float64 at arguments above `shift`.
constexpr std::array bernoulli{1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                               5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};

/// Runs a formula in float64, as the recurrences cancel a few digits. A target without it gets the operands' dtype.
template <class Formula, class... More>
Value precisely(const Formula& formula, Value x, More... more) {
  return x.context().either([&] { return cast(formula(cast(x, f64), cast(more, f64)...), x.dtype()); },
                            [&] { return formula(x, more...); });
}

/// The sum over n = 2, 4... of Bn / (divisor(n) x^(n - 2)).
Value bernoulli_series(Value x, int (*divisor)(int n)) {
  Floats terms;
  for (const double number : bernoulli) terms.push_back(number / divisor(2 * static_cast<int>(terms.size()) + 2));
  return polynomial(1 / square(x), terms);
}

Value is_whole(Value x) { return equal(x, floor(x)); }
/// pi x, less a multiple of pi, without the error that a large product would have.
Value reduced_angle(Value x) { return (x - round(x)) * pi; }

Value lgamma_of_positive(Value x) {
  const Value small = x < shift;
  Value product = x;
  for (int k = 1; k < shift; ++k) product = product * (x + k);
  const Value z = where(small, x + shift, x);
  const Value stirling = (z - 0.5) * (log(z) - 1) + (std::log(2 * pi) - 1) / 2 +
                         bernoulli_series(z, [](int n) { return n * (n - 1); }) / z;
  return where(equal(x, 1) | equal(x, 2), 0, stirling - where(small, log(product), 0));
}

Value lgamma(Value x) {
  const Value direct = lgamma_of_positive(where(x < 0, 1 - x, abs(x)));
  const Value reflected = std::log(pi) - log(abs(sin(reduced_angle(x)))) - direct;
  return where(is_inf(x), infinity, where(x < 0, reflected, direct));
}

Value digamma(Value x) {
  const Value positive = where(x < 0, 1 - x, x);
  const Value z = positive + shift;
  Value sum = log(z) - 0.5 / z - bernoulli_series(z, [](int n) { return n; }) / square(z);
  for (int k = shift - 1; k >= 0; --k) sum = sum - 1 / (k == 0 ? where(x < 0, positive, x) : positive + k);
  const Value reflected = where(is_whole(x), not_a_number, sum - pi / unary("Tan", reduced_angle(x)));
  return where(x < 0, reflected, sum);
}

/// Hurwitz's zeta for q above 0, by the Euler-Maclaurin formula.
Value zeta_of_positive(Value s, Value q) {
  const auto power = [&](Value base, Value exponent) { return q.context().op("Pow", {base, exponent}); };
  const Value z = q + shift;
  const Value last = power(z, -s);
  Value sum = last * z / (s - 1) + last * 0.5;
  Value factor = last * s / z / 2;
  int n = 2;
  for (const double number : bernoulli) {
    sum = sum + factor * number;
    factor = factor * ((s + (n - 1)) * (s + n) / ((n + 1) * (n + 2))) / square(z);
    n += 2;
  }
  for (int k = shift - 1; k >= 0; --k) sum = sum + power(q + k, -s);
  return sum;
}

/// Below 0, the terms with negative bases are a difference of two more zetas. They are real only for a whole s.
Value zeta(Value s, Value q) {
  const Value direct = zeta_of_positive(s, where(q > 0, q, q - floor(q)));
  const Value mirrored = zeta_of_positive(s, unary("Ceil", q) - q) - zeta_of_positive(s, 1 - q);
  const Value continued = where(is_whole(s), direct + (1 - parity(s) * 2) * mirrored, not_a_number);
  const Value value = where(q > 0, direct, where(is_whole(q), infinity, continued));
  return where(s < 1, not_a_number, where(equal(s, 1), infinity, value));
}

/// PyTorch rounds pi x to the dtype of x, which leaves large finite values at the negative poles.
Value trigamma(Value x) {
  const auto formula = [](Value y, Value angle) {
    const Value direct = zeta_of_positive(like(y, 2), where(y < 0.5, 1 - y, y));
    return where(y < 0.5, square(pi / sin(angle)) - direct, direct);
  };
  return precisely(formula, x, x * pi);
}

Value polygamma(Context&, std::int64_t order, Value x) {
  if (order < 0) decline("the order must not be negative");
  if (order < 2) return order == 0 ? precisely(digamma, x) : trigamma(x);
  const double s = static_cast<double>(order) + 1;
  const double factor = order % 2 == 0 ? -std::tgamma(s) : std::tgamma(s);
  return precisely([&](Value q) { return zeta(like(q, s), q) * factor; }, x);
}

Value mvlgamma(Context& cx, Value x, std::int64_t p) {
  if (p < 1) decline("p must be at least 1");
  const Value arguments = weave::unsqueeze(cx, x, {-1}) - cast(weave::iota(cx, p), x.dtype()) * 0.5;
  const auto count = static_cast<double>(p);
  return weave::reduce(cx, "ReduceSum", precisely(lgamma, arguments), {-1}, false) +
         count * (count - 1) * std::log(pi) / 4;
}

// The incomplete gamma functions P and Q = 1 - P. Each method finds the smaller of the two, or nearly so.

/// The loops take some 8 sqrt(a) steps, so above this an asymptotic form takes over.
constexpr double large_shape = 1e5;
constexpr int most_steps = 4000;

/// P / (x^a e^-x / gamma(a)) as a power series, for x below a + 1.
Value lower_series(Value a, Value x) {
  const auto step = [&](Value index, const Values& state) -> Values {
    const Value term = state[1] * x / (a + (cast(index, a.dtype()) + 1));
    return {state[0] + term, term};
  };
  const auto unfinished = [&](const Values& state) { return state[1] > state[0] * format_of(a.dtype()).epsilon(); };
  const Value one = broadcast(a.context(), {like(a, 1), a, x})[0];
  return iterate(a.context(), most_steps, {one, one}, step, unfinished)[0] / a;
}

/// The same for Q, from Legendre's continued fraction by Lentz's method, for larger x.
Value upper_fraction(Value a, Value x) {
  const Value start = x + 1 - a;
  const auto step = [&](Value index, const Values& state) -> Values {
    const Value k = cast(index, a.dtype()) + 1;
    const Value numerator = k * (a - k);
    const Value denominator = start + k * 2;
    const Value c = denominator + numerator / state[1];
    const Value d = 1 / (denominator + numerator * state[2]);
    return {state[0] * c * d, c, d};
  };
  const auto unfinished = [&](const Values& state) {
    return abs(state[1] * state[2] - 1) > 4 * format_of(a.dtype()).epsilon();
  };
  return 1 / iterate(a.context(), most_steps, {start, start, like(a, 0)}, step, unfinished)[0];
}

/// The first two terms of Temme's uniform expansion: Q if x is above a, else P.
Value tail_for_large_shape(Value a, Value x) {
  const Value mu = (x - a) / a;
  const Value half_square = maximum(mu - log1p(mu), 0);
  const Value eta = negate_if(mu < 0, sqrt(half_square * 2));
  const Value correction = where(abs(mu) < 1e-4, eta / 12 - 1.0 / 3, 1 / mu - 1 / eta);
  return a.context().call("aten::erfc", {sqrt(a * half_square)}) * 0.5 +
         negate_if(mu < 0, correction * exp(-a * half_square) / sqrt(a * (2 * pi)));
}

template <bool Upper>
Value incomplete_gamma(Value a, Value x) {
  const Value large = a > large_shape;
  const Value below = x < where(large, a, a + 1);
  // Elements that a loop is not for get operands with which it ends at once.
  const Value sum = where(below, lower_series(a, where(below & ~large, x, 0)),
                          upper_fraction(where(below | large, 1, a), where(below | large, 1, x)));
  const Value tail = where(large, tail_for_large_shape(a, x), exp(a * log(x) - x - lgamma_of_positive(a)) * sum);
  const Value inside = Upper ? where(below, 1 - tail, tail) : where(below, tail, 1 - tail);
  const Value all_above = equal(x, 0) | is_inf(a);
  const Value all_below = equal(a, 0) | is_inf(x);
  const Value outside = (a < 0) | (x < 0) | (equal(a, 0) & ~(x > 0)) | (is_inf(a) & is_inf(x));
  return where(outside, not_a_number,
               where(all_above | all_below, cast(Upper ? all_above : all_below, a.dtype()), inside));
}

}  // namespace

void add_to(Pack& pack) {
  float_functions(pack, {{{"aten::lgamma", "aten::special_gammaln"}, [](Value x) { return precisely(lgamma, x); }},
                         {{"aten::digamma", "aten::special_digamma", "aten::special_psi"},
                          [](Value x) { return precisely(digamma, x); }}});
  const auto declare = [](Operator op, const char* operands, const Callback& rule) {
    op.promotes_to_float(operands).computes_in_float32().rule(since(9), rule);
  };
  declare(pack.op("aten::polygamma(int n, Tensor self) -> Tensor"), "self", polygamma);
  declare(pack.op("aten::special_polygamma(int n, Tensor self) -> Tensor"), "self", polygamma);
  declare(pack.op("aten::mvlgamma(Tensor self, int p) -> Tensor"), "self", mvlgamma);
  declare(pack.op("aten::special_multigammaln(Tensor self, int p) -> Tensor"), "self", mvlgamma);

  const auto of_two = [&](Operator op, Value (*function)(Value, Value)) {
    declare(std::move(op), "self other", [function](Context&, Value a, Value b) { return precisely(function, a, b); });
  };
  of_two(binary_op(pack, "aten::special_zeta"), zeta);
  of_two(binary_op(pack, "aten::special_zeta.self_scalar", "Scalar"), zeta);
  of_two(binary_op(pack, "aten::special_zeta.other_scalar", "Tensor", "Scalar"), zeta);
  for (const char* name : {"aten::igamma", "aten::special_gammainc"})
    of_two(binary_op(pack, name), incomplete_gamma<false>);
  for (const char* name : {"aten::igammac", "aten::special_gammaincc"})
    of_two(binary_op(pack, name), incomplete_gamma<true>);
}

}  // namespace opweave::opset9::gamma_rules
