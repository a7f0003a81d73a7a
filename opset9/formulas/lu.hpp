// LU factorization with LAPACK's partial pivoting.
#pragma once

#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::lu_formulas {

using namespace common;

using namespace linalg;

struct Factored {
  Value lu;
  Value pivots;  ///< [..., min(m, n)], int64 from 0: row k was exchanged with row pivots[k]

  [[nodiscard]] Value lapack_pivots() const { return lu.context().cast(pivots + 1, i32); }
  [[nodiscard]] Value info() const { return first_flagged(equal(diagonal(lu), 0)); }
};

inline Factored factor(Context& cx, Value input, bool pivoting = true) {
  if (!pivoting) decline("always pivots, as PyTorch does on the CPU");
  const SymInt steps = min(input.size(-2), input.size(-1));
  const Value rows = row_numbers(input);
  const Value columns = column_numbers(input);
  const Value no_pivots = weave::full(cx, matrices_like(input, 1, steps), 0, i64);
  const Value step_numbers = column_numbers(no_pivots);
  const Values results = loop_times(cx, steps, Values{input, no_pivots}, [&](Value k, const Values& state) {
    const Value chosen = place_of_extreme(cx, where(rows < k, -1, common::abs(column(state[0], k))), -2, true, true);
    const Value a = swap_rows(state[0], k, chosen);
    const Value pivot = row(column(a, k), k);
    const Value multipliers = column(a, k) / where(equal(pivot, 0), 1, pivot);
    const Value eliminated = where(columns > k, a - multipliers * row(a, k), multipliers);
    return Values{where((rows > k) & ~(columns < k), eliminated, a), where(equal(step_numbers, k), chosen, state[1])};
  });
  return {results[0], weave::squeeze(cx, results[1], {-2})};
}

// Determinants

/// The diagonal of U, negated once for each exchange of rows: the determinant's factors.
inline Value signed_diagonal(Context& cx, Value a) {
  const Factored f = factor(cx, a);
  return common::negate_if(f.pivots > column_numbers(f.pivots), diagonal(f.lu));
}

inline Value product_of(Context& cx, Value factors) { return weave::reduce(cx, "ReduceProd", factors, {-1}, false); }

}  // namespace opweave::opset9::lu_formulas
