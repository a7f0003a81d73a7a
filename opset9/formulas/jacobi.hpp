// The singular value decomposition of real and complex matrices, by one-sided Jacobi rotations.
#pragma once

#include "opset9/formulas/householder.hpp"

namespace opweave::opset9::jacobi {

using namespace householder;

/// Convergence is quadratic and takes some ten sweeps. This only ends the loop on input that never settles.
inline constexpr int most_sweeps = 60;

/// Matrices with at most this many rows count as small.
inline constexpr std::int64_t few = 16;

inline Value row_lengths(const Parts& a, std::int64_t column_axis = -1) {
  return sqrt(sum_over(a.re.context(), a.squared_length(), {column_axis}, true));
}

/// The first `count` slices, all of which exist.
inline Parts leading(const Parts& a, std::int64_t axis, SymInt count) {
  return a.map([&](Value x) {
    return x.context().assume_shape(weave::slice(x.context(), x, axis, 0, count), shape_with(x, axis, {count}));
  });
}

/// Rotates pairs of rows until all are orthogonal in their first `width` columns.
/// Iteration t pairs row i with row t - i, modulo their number: those pairs are disjoint, and each comes up once in a
/// sweep.
inline Parts rotate_rows(Context& cx, const Parts& input, std::int64_t row_axis, SymInt width) {
  const std::int64_t column_axis = row_axis + 1;
  const SymInt count = input.re.size(row_axis);
  const Value numbers = weave::iota(cx, count);
  const double tolerance = 4 * format_of(input.re.dtype()).epsilon();
  const Value idle = cx.tensor(0, i64);  // how many iterations in a row found nothing to do
  const auto iterate = [&](Value iteration, const Values& state) {
    const Parts a = in_state(state, 0, input);
    const Value unwrapped = iteration + count - numbers;
    const Value partners = unwrapped - unwrapped / count * count;
    const auto of_partner = [&](Value x) { return pick(cx, x, row_axis, partners); };
    const Parts partner = a.map(of_partner);
    const Value own = row_lengths(leading(a, column_axis, width), column_axis);
    const Value other = of_partner(own);
    const Parts overlap =
        (leading(a, column_axis, width) * leading(partner, column_axis, width).conjugate()).map([&](Value x) {
          return sum_over(cx, x, {column_axis}, true);
        });
    const Value size = overlap.im ? sqrt(overlap.squared_length()) : abs(overlap.re);
    const Value side = along(cx, cx.cast(partners - numbers, own.dtype()), row_axis, own.rank());
    // Rows that are only rounding noise beside their partner never get orthogonal, and need not.
    const Value rotates = (size > own * other * tolerance) & (abs(side) > 0) &
                          (minimum(own, other) > maximum(own, other) * (tolerance * tolerance));
    // The two rows of a pair must turn opposite ways even when they are equally long.
    const Value gap = (other - own) * (other + own);
    const Value cotangent = abs(gap / (size * 2));
    const Value way = cx.op("Sign", {where(abs(gap) > 0, gap, side)});
    const Parts tangent = or_zero(rotates, overlap / size * (way / (cotangent + sqrt(cotangent * cotangent + 1))));
    const Value run = where(cx.call("aten::any", {rotates}), 0, state.back() + 1);
    const Parts rotated = (a - partner * tangent) / sqrt(tangent.squared_length() + 1);
    return NextState{joined(state_of({rotated}), {run}), run < count};
  };
  return in_state(loop_up_to(cx, count * most_sweeps, joined(state_of({input}), {idle}), iterate), 0, input);
}

/// Runtimes work quickly only along the last axis, so a batch of small matrices lies along that one meanwhile.
inline Parts orthogonalize_rows(Context& cx, const Parts& a, SymInt width) {
  const std::int64_t rank = a.re.rank();
  if (rank == 2 || a.re.size(-1).highest() > 2 * few) return rotate_rows(cx, a, rank - 2, width);
  const Ints order = joined(Ints{rank - 2, rank - 1}, count_up(0, rank - 2));
  return rotate_rows(cx, a.map([&](Value x) { return weave::permute(cx, x, order); }), 0, width).map([&](Value x) {
    return weave::permute(cx, x, inverse_of(order));
  });
}

/// A = U diag(values) Vh, from the largest value down.
struct Decomposition {
  Parts u;
  Value values;
  Parts vh;
};

enum class Vectors : std::uint8_t { none, left, reduced, full };

/// Rotations Q make the rows of Q A orthogonal. Those are the rows of Vh times the values, and U is Q's adjoint.
inline Decomposition by_rows(Context& cx, const Parts& a, Vectors vectors) {
  const SymInt rows = a.re.size(-2);
  const SymInt columns = a.re.size(-1);
  const SymInt count = min(rows, columns);
  const Value scale = scale_of(a.length(), {-2, -1});
  Parts all = a / scale;
  if (vectors != Vectors::none) {
    const Parts ones = identity(a, rows, rows);
    all = {weave::concat(cx, {all.re, ones.re}, -1), a.im ? weave::concat(cx, {all.im, ones.im}, -1) : Value()};
  }
  all = orthogonalize_rows(cx, all, columns);
  const auto [lengths, order] = cx.call<std::pair<Value, Value>>(
      "aten::topk", {row_lengths(leading(all, -1, columns)), vectors == Vectors::full ? rows : count, -2});
  Decomposition result{{}, weave::squeeze(cx, leading({lengths, {}}, -2, count).re * scale, {-1}), {}};
  if (vectors == Vectors::none) return result;
  all = all.map([&, &sorted = order](Value x) {
    return weave::gather_elements(cx, x, -2, weave::expand(cx, sorted, shape_with(x, -2, {sorted.size(-2)})));
  });
  result.u = adjoint(all.map([&](Value x) {
    return cx.assume_shape(weave::slice(cx, x, -1, columns, weave::to_end), shape_with(x, -1, {rows}));
  }));
  if (vectors == Vectors::left) return result;
  // A QR factorization scales those rows, and completes them where they are zero or too few.
  const Reflections q = geqrf(cx, adjoint(leading(leading(all, -1, columns), -2, count)));
  const SymInt wanted = vectors == Vectors::full ? columns : count;
  const Value flipped = cx.call("aten::constant_pad_nd", {diagonal(q.packed.re), Sizes{0, wanted - count}}) < 0;
  result.vh = adjoint(q_of(cx, q, wanted)) * weave::unsqueeze(cx, where(flipped, like(scale, -1), 1), {-1});
  return result;
}

/// Rotating rows is right for any shape, but costs the square of their number. So they are made the fewer.
inline Decomposition by_fewer_rows(Context& cx, const Parts& a, Vectors vectors) {
  const SymInt rows = a.re.size(-2);
  const SymInt columns = a.re.size(-1);
  if ((rows - columns).highest() <= 0) return by_rows(cx, a, vectors);
  if ((rows - columns).lowest() >= 0 || (rows.highest() > few && columns.highest() <= few)) {
    const Decomposition turned = by_rows(cx, adjoint(a), vectors);
    return vectors == Vectors::none ? turned : Decomposition{adjoint(turned.vh), turned.values, adjoint(turned.u)};
  }
  if (rows.highest() <= few || vectors == Vectors::full) return by_rows(cx, a, vectors);
  const Reflections q = geqrf(cx, a);
  const SymInt count = min(rows, columns);
  Decomposition result = by_rows(cx, r_of(cx, q, count), vectors);
  if (vectors != Vectors::none) result.u = matrix_product(q_of(cx, q, count), result.u);
  return result;
}

/// Runs `compute` in float64 where the target has it, since the rounding errors of the rotations add up.
inline Decomposition precisely(Context& cx, const Parts& a, const std::function<Decomposition(const Parts&)>& compute) {
  const auto in = [&](DType dtype, const Parts& z) {
    return z.re ? z.map([&](Value x) { return cx.cast(x, dtype); }) : z;
  };
  const Decomposition wide = cx.either([&] { return compute(in(f64, a)); }, [&] { return compute(in(f32, a)); });
  const DType dtype = a.re.dtype();
  return {in(dtype, wide.u), cx.cast(wide.values, dtype), in(dtype, wide.vh)};
}

inline Decomposition svd(Context& cx, const Parts& input, Vectors vectors) {
  return precisely(cx, input, [&](const Parts& a) { return by_fewer_rows(cx, a, vectors); });
}

/// The Hermitian matrix that has one triangle of `a`.
inline Parts hermitian(const Parts& a, bool upper) {
  const Parts lower = upper ? adjoint(a) : a;
  if (!a.im) return {mirrored_lower(lower.re), {}};
  const Value below = where(row_numbers(a.re) > column_numbers(a.re), lower.im, 0);
  return {mirrored_lower(lower.re), below - transposed(below)};
}

/// From the lowest value up. A shift by its norm makes a Hermitian matrix positive, so that its eigenvalues are its
/// singular values.
inline Decomposition eigh(Context& cx, const Parts& input, bool with_vectors) {
  return precisely(cx, input, [&](const Parts& a) {
    const Value scale = scale_of(a.length(), {-2, -1});
    const Value shift = sqrt(sum_over(cx, (a / scale).squared_length(), {-2, -1}, true));
    const Decomposition shifted =
        by_rows(cx, a / scale + identity_like(a.re) * shift, with_vectors ? Vectors::left : Vectors::none);
    const auto reversed = [&](Value x) { return weave::flip(cx, x, {-1}); };
    const Value values = weave::squeeze(cx, (weave::unsqueeze(cx, shifted.values, {-1}) - shift) * scale, {-1});
    return Decomposition{with_vectors ? shifted.u.map(reversed) : Parts{}, reversed(values), {}};
  });
}

}  // namespace opweave::opset9::jacobi
