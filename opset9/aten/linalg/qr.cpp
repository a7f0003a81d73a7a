// QR factorization by Householder reflections, with LAPACK's signs and layout.
#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::qr_rules {
namespace {

using namespace common;

using namespace linalg;

/// The vector of reflection `k`: 1 in row k, and `tail` below it.
Value reflector(Value tail, Value k) {
  const Value rows = row_numbers(tail);
  return where(rows > k, tail, tail.context().cast(equal(rows, k), tail.dtype()));
}

Value reflect(Value a, Value vector, Value tau) { return a - vector * tau * matmul(transposed(vector), a); }

/// R in the upper triangle with the reflectors' tails below it, and their factors.
std::pair<Value, Value> geqrf(Context& cx, Value input) {
  const SymInt steps = min(input.size(-2), input.size(-1));
  const Value rows = row_numbers(input);
  const Value columns = column_numbers(input);
  const Value no_factors = weave::full(cx, matrices_like(input, 1, steps), 0, input.dtype());
  const Value step_numbers = column_numbers(no_factors);
  const Values results = loop_times(cx, steps, Values{input, no_factors}, [&](Value k, const Values& state) {
    const Value a = state[0];
    const Value x = where(rows < k, 0, column(a, k));
    const Value head = row(x, k);
    const Value scale = scale_of(x, {-2});
    const Value length = weave::reduce(cx, "ReduceL2", x / scale, {-2}, true) * scale;
    const Value in_line = equal(weave::reduce(cx, "ReduceL1", where(rows > k, x, 0), {-2}, true), 0);
    const Value image = where(in_line, head, common::negate_if(~common::sign_bit(head), length));
    const Value tau = where(in_line, 0, (image - head) / image);
    const Value tail = where(in_line, 0, x / (head - image));
    const Value settled = where(rows > k, tail, where(rows < k, column(a, k), image));
    return Values{where(columns > k, reflect(a, reflector(tail, k), tau), where(columns < k, a, settled)),
                  where(equal(step_numbers, k), tau, state[1])};
  });
  return {results[0], weave::squeeze(cx, results[1], {-2})};
}

Value ormqr(Context& cx, Value tails, Value factors, Value other, bool left, bool transpose) {
  if (!left) return transposed(ormqr(cx, tails, factors, transposed(other), true, !transpose));
  const SymInt steps = factors.size(-1);
  const Value taus = weave::unsqueeze(cx, factors, {-2});
  return loop_times(cx, steps, batched_with(other, tails), [&](Value iteration, Value a) {
    const Value k = transpose ? iteration : (steps - 1) - iteration;
    return reflect(a, reflector(column(tails, k), k), column(taus, k));
  });
}

Value householder_product(Context& cx, Value tails, Value factors) {
  return ormqr(cx, tails, factors, identity_like(tails), true, false);
}

std::pair<Value, Value> qr(Context& cx, Value a, std::string_view mode) {
  const auto [packed, factors] = geqrf(cx, a);
  const SymInt inner = mode == "complete" ? a.size(-2) : factors.size(-1);
  const Value r = upper_triangle(weave::slice(cx, packed, -2, 0, inner));
  if (mode == "r") return {weave::full(cx, {0}, 0, a.dtype()), r};
  return {ormqr(cx, packed, factors, identity_like(a, a.size(-2), inner), true, false), r};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::geqrf(Tensor self) -> (Tensor a, Tensor tau)").rule(since(9), geqrf);
  pack.op("aten::ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor")
      .rule(since(9), ormqr);
  pack.op("aten::linalg_householder_product(Tensor input, Tensor tau) -> Tensor").rule(since(9), householder_product);
  pack.op("aten::orgqr(Tensor self, Tensor input2) -> Tensor").rule(since(9), householder_product);
  pack.op("aten::linalg_qr(Tensor A, str mode=\"reduced\") -> (Tensor Q, Tensor R)").rule(since(9), qr);
  pack.op("aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)")
      .rule(since(9), [](Context& cx, Value a, bool reduced) { return qr(cx, a, reduced ? "reduced" : "complete"); });
}

}  // namespace opweave::opset9::qr_rules
