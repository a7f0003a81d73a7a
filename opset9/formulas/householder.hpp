// QR factorization of real and complex matrices by Householder reflections, with LAPACK's signs and layout.
#pragma once

#include "opset9/formulas/complex.hpp"
#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::householder {

using namespace complex_formulas;
using namespace linalg;

inline Parts adjoint(const Parts& a) { return a.map(transposed).conjugate(); }

inline Parts matrix_product(const Parts& a, const Parts& b) {
  return a.times(b, [](Value x, Value y) { return linalg::matmul(x, y); });
}

/// With the batch of `a`, and complex if that is.
inline Parts identity(const Parts& a, SymInt rows, SymInt columns) {
  const Value ones = identity_like(a.re, rows, columns);
  return {ones, a.im ? weave::full(ones.context(), ones.shape(), 0, ones.dtype()) : Value()};
}

inline Parts column_of(const Parts& a, Value k) {
  return a.map([&](Value x) { return column(x, k); });
}

/// The vector of reflection `k`: 1 in row k, and `tail` below it.
inline Parts reflector(const Parts& tail, Value k) {
  const Value rows = row_numbers(tail.re);
  return select(rows > k, tail, {cast(equal(rows, k), tail.re.dtype()), {}});
}

inline Parts reflect(const Parts& a, const Parts& vector, const Parts& tau) {
  return a - vector * tau * matrix_product(adjoint(vector), a);
}

struct Reflections {
  Parts packed;   ///< R in the upper triangle, with the reflectors' tails below it
  Parts factors;  ///< [..., min(m, n)]
};

inline Reflections geqrf(Context& cx, const Parts& input) {
  const SymInt steps = min(input.re.size(-2), input.re.size(-1));
  const Value rows = row_numbers(input.re);
  const Value columns = column_numbers(input.re);
  const Parts no_factors =
      input.map([&](Value x) { return weave::full(cx, matrices_like(x, 1, steps), 0, x.dtype()); });
  const Value step_numbers = column_numbers(no_factors.re);
  const Values results = loop_times(cx, steps, state_of({input, no_factors}), [&](Value k, const Values& state) {
    const Parts a = in_state(state, 0, input);
    const Parts x = or_zero(~(rows < k), column_of(a, k));
    const Parts head = x.map([&](Value part) { return row(part, k); });
    const Value sizes = x.length();
    const Value scale = scale_of(sizes, {-2});
    const Value length = weave::reduce(cx, "ReduceL2", sizes / scale, {-2}, true) * scale;
    Value turns = ~equal(sum_over(cx, where(rows > k, sizes, 0), {-2}, true), 0);
    if (head.im) turns = turns | ~equal(head.im, 0);
    const Parts image{where(turns, negate_if(~sign_bit(head.re), length), head.re), {}};
    const Parts tau = or_zero(turns, (image - head) / image);
    const Parts tail = or_zero(turns, x / (head - image));
    const Parts settled = select(rows > k, tail, select(rows < k, column_of(a, k), image));
    return state_of(
        {select(columns > k, reflect(a, reflector(tail, k), tau.conjugate()), select(columns < k, a, settled)),
         select(equal(step_numbers, k), tau, in_state(state, 1, input))});
  });
  return {in_state(results, 0, input),
          in_state(results, 1, input).map([&](Value x) { return weave::squeeze(cx, x, {-2}); })};
}

/// Q times `other` or, with `inverse`, Q's adjoint times it.
inline Parts apply(Context& cx, const Reflections& q, const Parts& other, bool inverse) {
  const SymInt steps = q.factors.re.size(-1);
  const Parts taus =
      (inverse ? q.factors.conjugate() : q.factors).map([&](Value x) { return weave::unsqueeze(cx, x, {-2}); });
  const Parts start = other.map([&](Value x) { return batched_with(x, q.packed.re); });
  const Values results = loop_times(cx, steps, state_of({start}), [&](Value iteration, const Values& state) {
    const Value k = inverse ? iteration : (steps - 1) - iteration;
    return state_of({reflect(in_state(state, 0, start), reflector(column_of(q.packed, k), k), column_of(taus, k))});
  });
  return in_state(results, 0, start);
}

/// The first `count` columns of Q, and the same rows of R.
inline Parts q_of(Context& cx, const Reflections& q, SymInt count) {
  return apply(cx, q, identity(q.packed, q.packed.re.size(-2), count), false);
}
inline Parts r_of(Context& cx, const Reflections& q, SymInt count) {
  return q.packed.map([&](Value x) {
    return upper_triangle(cx.assume_shape(weave::slice(cx, x, -2, 0, count), shape_with(x, -2, {count})));
  });
}

}  // namespace opweave::opset9::householder
