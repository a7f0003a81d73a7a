// What the linear algebra shares. Matrices lie in the last two axes.
//
// A factorization is one Loop that settles a row or a column in each iteration. Masks stand in for the shrinking blocks
// of the textbook algorithms, so that every shape stays as it is.
#pragma once

#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::linalg {

using namespace common;

inline Value transposed(Value a) { return weave::move_axis(a.context(), a, -1, -2); }
inline Value matmul(Value a, Value b) { return a.context().call("aten::matmul", {a, b}); }
inline Value diagonal(Value a) { return a.context().call("aten::diagonal", {a, 0, -2, -1}); }

/// The number of each row, [m, 1], and of each column, [n].
inline Value row_numbers(Value a) { return places_along(a.context(), a, -2); }
inline Value column_numbers(Value a) { return places_along(a.context(), a, -1); }

/// Row `k` as [..., 1, n], and column `k` as [..., m, 1]. `k` has rank 0.
inline Value row(Value a, Value k) { return pick(a.context(), a, -2, weave::unsqueeze(a.context(), k, {0})); }
inline Value column(Value a, Value k) { return pick(a.context(), a, -1, weave::unsqueeze(a.context(), k, {0})); }

inline Sizes batch_of(Value a) {
  const Sizes shape = a.shape();
  if (shape.size() < 2) decline("needs a matrix");
  return {shape.begin(), shape.end() - 2};
}

/// The shape of a batch like `a` of other matrices.
inline Sizes matrices_like(Value a, SymInt rows, SymInt columns) {
  Sizes shape = batch_of(a);
  shape.insert(shape.end(), {rows, columns});
  return shape;
}

/// `b`, with the batch that it broadcasts to against `a`.
inline Value batched_with(Value b, Value a) { return weave::expand(b.context(), b, matrices_like(a, 1, 1)); }

/// Ones on the diagonal, with the batch and the dtype of `a`.
inline Value identity_like(Value a, SymInt rows, SymInt columns) {
  Context& cx = a.context();
  const Value ones = equal(weave::unsqueeze(cx, weave::iota(cx, rows), {1}), weave::iota(cx, columns));
  return batched_with(cx.cast(ones, a.dtype()), a);
}
inline Value identity_like(Value a) { return identity_like(a, a.size(-2), a.size(-1)); }

inline Value upper_triangle(Value a) { return where(row_numbers(a) > column_numbers(a), 0, a); }

/// The symmetric matrix that has the lower triangle of `a`.
inline Value mirrored_lower(Value a) { return where(row_numbers(a) < column_numbers(a), transposed(a), a); }

/// Row `order[i]` of `a` as row i, where `order` is [..., m, 1].
inline Value rows_in_order(Value a, Value order) {
  Context& cx = a.context();
  return weave::gather_elements(cx, a, -2, weave::expand(cx, order, a.shape()));
}

/// `a` with rows `i` and `j` exchanged. Each has rank 0, or is [..., 1, 1] to differ between matrices.
inline Value swap_rows(Value a, Value i, Value j) {
  const Value rows = row_numbers(a);
  return rows_in_order(a, where(equal(rows, i), j, where(equal(rows, j), i, rows)));
}

/// LAPACK's `info`: the number from 1 of the first flag that is set along the last axis, or 0.
inline Value first_flagged(Value flags) {
  Context& cx = flags.context();
  const Value padded =
      weave::concat(cx, {weave::full(cx, shape_with(flags, -1, {1}), 0, i32), cx.cast(flags, i32)}, -1);
  return cx.cast(place_of_extreme(cx, padded, -1, true, false), i32);
}

/// The largest magnitude along `axes`, or 1 if that is 0: a divisor after which no square overflows.
inline Value scale_of(Value a, const Ints& axes) {
  const Value largest = weave::reduce(a.context(), "ReduceMax", common::abs(a), axes, true);
  return where(largest > 0, largest, 1);
}

/// [steps, ..., 1, n] as [..., steps, n].
inline Value stacked_rows(Value rows) {
  return weave::move_axis(rows.context(), weave::squeeze(rows.context(), rows, {-2}), 0, -2);
}

/// Solves a x = b, reading only one triangle of `a`, and with `unit` not its diagonal. A row leaves the loop as it is
/// settled, so what the other triangle makes of it afterwards needs no mask.
inline Value solve_triangular(Value a, Value b, bool upper, bool unit = false) {
  Context& cx = a.context();
  const SymInt size = a.size(-1);
  const StateAndSlices all = loop_and_stack(cx, size, {batched_with(b, a)}, [&](Value iteration, const Values& state) {
    const Value k = upper ? (size - 1) - iteration : iteration;
    const Value factors = column(a, k);
    const Value settled = unit ? row(state[0], k) : row(state[0], k) / row(factors, k);
    return StateAndSlices{{state[0] - factors * settled}, {settled}};
  });
  const Value x = stacked_rows(all.slices[0]);
  return upper ? weave::flip(cx, x, {-2}) : x;
}

/// Runs `compute` in float64 where the target has it, for iterations whose rounding errors add up.
inline Value precisely(Value a, const std::function<Value(Value)>& compute) {
  Context& cx = a.context();
  return cx.cast(cx.either([&] { return compute(cx.cast(a, f64)); }, [&] { return compute(at_least_float32(a)); }),
                 a.dtype());
}

}  // namespace opweave::opset9::linalg
