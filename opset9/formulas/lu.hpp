// LU factorization with LAPACK's partial pivoting.
#pragma once

#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::lu_formulas {

using namespace common;

using namespace linalg;

struct Factored {
  Value lu;
  Value pivots;  ///< [..., min(m, n)], int64 from 0: row k was exchanged with row pivots[k]
  Value order;   ///< [..., m, 1]: the rows as all exchanges leave them, if that is known

  [[nodiscard]] Value lapack_pivots() const { return lu.context().cast(pivots + 1, i32); }
  [[nodiscard]] Value info() const { return first_flagged(equal(diagonal(lu), 0)); }
};

/// The rows stay in their places, and only their numbers are exchanged. Each iteration hands out a row of U and a
/// column of L, so what later ones make of those needs no mask.
inline Factored factor(Context& cx, Value input, bool pivoting = true) {
  if (!pivoting) decline("always pivots, as PyTorch does on the CPU");
  const SymInt steps = min(input.size(-2), input.size(-1));
  const Value rows = row_numbers(input);
  const Values start{input, batched_with(rows, input)};
  const StateAndSlices all = loop_and_stack(cx, steps, start, [&](Value k, const Values& state) {
    const Value a = state[0];
    const Value candidates = column(a, k);
    const Value sizes = where(rows < k, -1, common::abs(rows_in_order(candidates, state[1])));
    const Value chosen = place_of_extreme(cx, sizes, -2, true, true);
    const Value order = swap_rows(state[1], k, chosen);
    const Value upper =
        weave::gather_elements(cx, a, -2, weave::expand(cx, row(order, k), matrices_like(a, 1, a.size(-1))));
    const Value pivot = column(upper, k);
    const Value multipliers = candidates / where(equal(pivot, 0), 1, pivot);
    return StateAndSlices{{a - multipliers * upper, order}, {upper, transposed(multipliers), chosen}};
  });
  const Value order = all.state[1];
  const auto filled_up = [&](Value x, std::int64_t axis) {
    Sizes missing(x.rank(), 0);
    missing[x.axis(axis)] = input.size(axis) - steps;
    return cx.assume_shape(weave::pad(cx, x, Sizes(x.rank(), 0), missing), input.shape());
  };
  const Value lower = filled_up(rows_in_order(transposed(stacked_rows(all.slices[1])), order), -1);
  return {where(rows > column_numbers(input), lower, filled_up(stacked_rows(all.slices[0]), -2)),
          weave::squeeze(cx, stacked_rows(all.slices[2]), {-1}), order};
}

// Determinants

/// The diagonal of U, negated once for each exchange of rows: the determinant's factors.
inline Value signed_diagonal(Context& cx, Value a) {
  const Factored f = factor(cx, a);
  return common::negate_if(f.pivots > column_numbers(f.pivots), diagonal(f.lu));
}

inline Value product_of(Context& cx, Value factors) { return weave::reduce(cx, "ReduceProd", factors, {-1}, false); }

}  // namespace opweave::opset9::lu_formulas
