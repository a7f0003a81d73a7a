// QR factorization, and products with its reflections.
#include "opset9/formulas/householder.hpp"

namespace opweave::opset9::qr_rules {
namespace {

using namespace householder;

Arg packed_qr(Context& cx, const Arg& a) {
  const Reflections q = geqrf(cx, real_or_parts(cx, a));
  return Arg::tuple({tensor_of(q.packed), tensor_of(q.factors)});
}

Arg ormqr(Context& cx, const Arg& tails, const Arg& factors, const Arg& other, bool left, bool transpose) {
  const Reflections q{real_or_parts(cx, tails), real_or_parts(cx, factors)};
  const Parts b = real_or_parts(cx, other);
  return tensor_of(left ? apply(cx, q, b, transpose) : adjoint(apply(cx, q, adjoint(b), !transpose)));
}

Arg householder_product(Context& cx, const Arg& tails, const Arg& factors) {
  const Reflections q{real_or_parts(cx, tails), real_or_parts(cx, factors)};
  return tensor_of(q_of(cx, q, q.packed.re.size(-1)));
}

Arg qr(Context& cx, const Arg& input, std::string_view mode) {
  const Parts a = real_or_parts(cx, input);
  const Reflections q = geqrf(cx, a);
  const SymInt inner = mode == "complete" ? a.re.size(-2) : q.factors.re.size(-1);
  const auto nothing = [&](Value x) { return weave::full(cx, {0}, 0, x.dtype()); };
  return Arg::tuple({tensor_of(mode == "r" ? a.map(nothing) : q_of(cx, q, inner)), tensor_of(r_of(cx, q, inner))});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::geqrf(Tensor self) -> (Tensor a, Tensor tau)").rule(since(9), packed_qr);
  pack.op("aten::ormqr(Tensor self, Tensor input2, Tensor input3, bool left=True, bool transpose=False) -> Tensor")
      .rule(since(9), ormqr);
  pack.op("aten::linalg_householder_product(Tensor input, Tensor tau) -> Tensor").rule(since(9), householder_product);
  pack.op("aten::orgqr(Tensor self, Tensor input2) -> Tensor").rule(since(9), householder_product);
  pack.op("aten::linalg_qr(Tensor A, str mode=\"reduced\") -> (Tensor Q, Tensor R)").rule(since(9), qr);
  pack.op("aten::qr(Tensor self, bool some=True) -> (Tensor Q, Tensor R)")
      .rule(since(9),
            [](Context& cx, const Arg& a, bool reduced) { return qr(cx, a, reduced ? "reduced" : "complete"); });
}

}  // namespace opweave::opset9::qr_rules
