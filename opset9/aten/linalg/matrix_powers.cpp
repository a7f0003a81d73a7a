// Repeated products: chains, powers and the exponential of matrices, and Vandermonde's matrix.
#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::matrix_powers_rules {
namespace {

using namespace common;

using namespace linalg;

/// Multiplies first the neighbours that share the longest side, which keeps the intermediate results small.
Value multi_dot(Context&, Values factors) {
  if (factors.empty()) decline("needs a matrix");
  while (factors.size() > 1) {
    const auto first = std::max_element(factors.begin(), factors.end() - 1,
                                        [](Value a, Value b) { return a.size(-1).lowest() < b.size(-1).lowest(); });
    // Only the ends may be vectors, and a product with one is again an end.
    *first = matmul(*first, *(first + 1));
    factors.erase(first + 1);
  }
  return factors[0];
}

Value matrix_power(Context& cx, Value a, std::int64_t exponent) {
  if (exponent == 0) return identity_like(a);
  Value square = exponent < 0 ? cx.call("aten::linalg_inv", {a}) : a;
  Value result;
  for (; exponent != 0; exponent /= 2, square = matmul(square, square)) {
    if (exponent % 2 != 0) result = result ? matmul(result, square) : square;
  }
  return result;
}

/// Halves each matrix until its norm is at most 1, sums the Taylor series, and squares as often.
Value matrix_exp(Context& cx, Value input) {
  return precisely(input, [&](Value a) {
    constexpr int terms = 18;  // 1 / 19! is below the precision of float64
    const Value norm = weave::reduce(cx, "ReduceMax", weave::reduce(cx, "ReduceL1", a, {-2}, true), {-1}, true);
    const Value halvings = cx.op("Relu", {finite_or_zero(cx, cx.op("Ceil", {common::log(norm) / std::numbers::ln2}))});
    const Value small = a / common::exp2(halvings);
    const Value one = identity_like(a);
    const Value series = loop_times(cx, terms, one, [&](Value iteration, Value sum) {
      return one + matmul(small, sum) / cx.cast(terms - iteration, a.dtype());
    });
    return loop_up_to(
        cx, common::format_of(a.dtype()).max_exponent, {series}, [&](Value iteration, const Values& state) {
          const Value left = halvings - cx.cast(iteration, a.dtype());
          return NextState{{where(left > 0, matmul(state[0], state[0]), state[0])}, cx.call("aten::any", {left > 1})};
        })[0];
  });
}

Value vander(Context& cx, Value x, std::optional<SymInt> count, bool increasing) {
  const Value bases = weave::unsqueeze(cx, accumulated(cx, x, {}), x.rank() == 0 ? Ints{0, 1} : Ints{-1});
  const Value powers = cx.call("aten::cumprod", {where(weave::iota(cx, count.value_or(x.size(-1))) > 0, bases, 1), -1});
  return increasing ? powers : weave::flip(cx, powers, {-1});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::linalg_multi_dot(Tensor[] tensors) -> Tensor").rule(since(9), multi_dot);
  pack.op("aten::chain_matmul(Tensor[] matrices) -> Tensor").rule(since(9), multi_dot);
  for (const std::string name : {"aten::matrix_power", "aten::linalg_matrix_power"}) {
    pack.op(name + "(Tensor self, int n) -> Tensor").rule(since(9), matrix_power);
  }
  for (const std::string name : {"aten::matrix_exp", "aten::linalg_matrix_exp"}) {
    pack.op(name + "(Tensor self) -> Tensor").rule(since(9), matrix_exp);
  }
  pack.op("aten::vander(Tensor x, int? N=None, bool increasing=False) -> Tensor").rule(since(9), vander);
  pack.op("aten::linalg_vander(Tensor x, *, SymInt? N=None) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::optional<SymInt> count) { return vander(cx, x, count, true); });
}

}  // namespace opweave::opset9::matrix_powers_rules
