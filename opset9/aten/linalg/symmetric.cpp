// Factorizations of symmetric matrices: Cholesky's, and L D L^T with the pivoting of Bunch and Kaufman.
#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::symmetric_rules {
namespace {

using namespace common;

using namespace linalg;

Value transposed_if(bool condition, Value a) { return condition ? transposed(a) : a; }

Value cholesky(Context& cx, Value input, bool upper) {
  const Value rows = row_numbers(input);
  const Value columns = column_numbers(input);
  const Value lower = loop_times(cx, input.size(-1), transposed_if(upper, input), [&](Value k, Value a) {
    const Value settled = where(rows < k, 0, column(a, k) / common::sqrt(row(column(a, k), k)));
    return where(columns > k, a - settled * transposed(settled), where(columns < k, a, settled));
  });
  return transposed_if(upper, lower);
}

std::pair<Value, Value> cholesky_ex(Context& cx, Value a, bool upper, bool /*check_errors*/) {
  const Value factor = cholesky(cx, a, upper);
  return {factor, first_flagged(~(diagonal(factor) > 0))};
}

Value cholesky_solve(Context&, Value b, Value factor, bool upper) {
  return solve_triangular(transposed_if(!upper, factor), solve_triangular(transposed_if(upper, factor), b, false),
                          true);
}

// L D L^T. D has blocks of one row or two, so each matrix of a batch goes at its own pace: an iteration that meets the
// second row of a block leaves that matrix alone. Values that differ between matrices are [..., 1, 1].

Value column_at(Value a, Value k) {
  Context& cx = a.context();
  return weave::gather_elements(cx, a, -1, weave::expand(cx, k, shape_with(a, -1, {1})));
}

Value entry_at(Value vector, Value k) { return column_at(transposed(vector), k); }
Value largest_in(Value vector) { return weave::reduce(vector.context(), "ReduceMax", vector, {-2}, true); }
Value at_most(Value k, SymInt last) { return where(k < last, k, last); }

/// The inverse of the block [first, between; between, second], applied to the pair (x, y).
std::pair<Value, Value> solve_block(Value first, Value between, Value second, Value x, Value y) {
  const Value a = first / between;
  const Value c = second / between;
  const Value divisor = (a * c - 1) * between;
  return {(c * x - y) / divisor, (a * y - x) / divisor};
}

struct Pivot {
  Value row;
  Value pair;  ///< whether the block has two rows
};

Pivot choose_pivot(Context& cx, Value a, Value k) {
  const double threshold = (1 + std::sqrt(17.0)) / 8;
  const Value rows = row_numbers(a);
  const Value own = abs(row(column(a, k), k));
  const Value below = where(rows > k, abs(column(a, k)), 0);
  const Value rival = place_of_extreme(cx, below, -2, true, true);
  const Value rivals = abs(column_at(a, rival));
  const Value largest = largest_in(below);
  const Value largest_of_rival = largest_in(where((rows < k) | equal(rows, rival), 0, rivals));
  const Value moves = (own < largest * threshold) & (own < largest * threshold * (largest / largest_of_rival));
  return {where(moves, rival, k), moves & (entry_at(rivals, rival) < largest_of_rival * threshold)};
}

/// The state is the matrix, whose unsettled block is whole and symmetric, and LAPACK's pivots, 0 where unsettled.
Values ldl_step(Context& cx, Value k, const Values& state) {
  const Value rows = row_numbers(state[0]);
  const Value columns = column_numbers(state[0]);
  const Value next = at_most(k + 1, state[0].size(-1) - 1);
  const Pivot pivot = choose_pivot(cx, state[0], k);
  const Value last = where(pivot.pair, next, k);
  const Value swapped = swap_rows(transposed(swap_rows(state[0], last, pivot.row)), last, pivot.row);
  const Value a = where(columns < k, state[0], transposed(swapped));

  const Value x = column(a, k);
  const Value y = column(a, next);
  const auto [of_x, of_y] = solve_block(row(x, k), row(x, next), row(y, next), x, y);
  const Value first = where(pivot.pair, of_x, x / where(equal(row(x, k), 0), 1, row(x, k)));
  const Value second = where(pivot.pair, of_y, 0);
  const Value rest = a - first * transposed(x) - second * transposed(y);
  const Value below = where(columns > last, rest, where(equal(columns, k), first, second));
  const Value pivots =
      where((columns < k) | (columns > last), state[1], where(pivot.pair, -1 - pivot.row, pivot.row + 1));
  const Value due = equal(column(state[1], k), 0);
  return {where(due, where((rows > last) & ~(columns < k), below, a), state[0]), where(due, pivots, state[1])};
}

std::tuple<Value, Value, Value> ldl_factor_ex(Context& cx, Value a, bool /*hermitian*/, bool /*check_errors*/) {
  const Values start{mirrored_lower(a), weave::full(cx, matrices_like(a, 1, a.size(-1)), 0, i64)};
  const Values results =
      loop_times(cx, a.size(-1), start, [&](Value k, const Values& state) { return ldl_step(cx, k, state); });
  const Value factors = transposed(upper_triangle(transposed(results[0])));
  const Value pivots = weave::squeeze(cx, results[1], {-2});
  return {factors, cx.cast(pivots, i32), first_flagged((pivots > 0) & equal(diagonal(factors), 0))};
}

/// Rebuilds the matrix from its last block to its first, and solves with that.
Value ldl_solve(Context& cx, Value factors, Value lapack_pivots, Value b, bool /*hermitian*/) {
  const SymInt size = factors.size(-1);
  const Value rows = row_numbers(factors);
  const Value columns = column_numbers(factors);
  const Value pivots = weave::unsqueeze(cx, cx.cast(lapack_pivots, i64), {-2});
  const Value paired = cx.call("aten::cumsum", {pivots < 0, -1});
  const Value opens_pair = paired > paired / 2 * 2;
  const Value whole = mirrored_lower(factors);
  const Value rebuilt = loop_times(cx, size, whole, [&](Value iteration, Value a) {
    const Value k = (size - 1) - iteration;
    const Value pair = column(opens_pair, k);
    const Value next = at_most(k + 1, size - 1);
    const Value last = where(pair, next, k);
    const Value inside = ~((columns < k) | (columns > last));
    // With the block's columns of L in `l` and of D in `d`, the block adds l d l^T to what the later ones gave.
    const auto of_l = [&](Value j) { return where(rows > last, column(whole, j), cx.cast(equal(rows, j), a.dtype())); };
    const Value x = of_l(k);
    const Value y = where(pair, of_l(next), 0);
    const Value between = where(pair, row(column(whole, k), next), 0);
    const Value added = (x * row(column(whole, k), k) + y * between) * transposed(x) +
                        (x * between + y * row(column(whole, next), next)) * transposed(y);
    const Value sum = where(inside | equal(rows, k) | equal(rows, last), 0, a) + added;
    const Value other = abs(column(pivots, k)) - 1;
    const Value swapped = swap_rows(transposed(swap_rows(sum, last, other)), last, other);
    return where(pair | (column(pivots, k) > 0), swapped, a);
  });
  return cx.call("aten::linalg_solve", {rebuilt, batched_with(b, rebuilt)});
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& schema, const Callback& rule) { pack.op(schema).rule(since(9), rule); };
  op("aten::linalg_cholesky(Tensor self, *, bool upper=False) -> Tensor", cholesky);
  op("aten::cholesky(Tensor self, bool upper=False) -> Tensor", cholesky);
  op("aten::linalg_cholesky_ex(Tensor self, *, bool upper=False, bool check_errors=False) -> (Tensor L, Tensor info)",
     cholesky_ex);
  op("aten::cholesky_solve(Tensor self, Tensor input2, bool upper=False) -> Tensor", cholesky_solve);
  op("aten::_cholesky_solve_helper(Tensor self, Tensor A, bool upper) -> Tensor", cholesky_solve);
  op("aten::cholesky_inverse(Tensor self, bool upper=False) -> Tensor",
     [](Context& cx, Value factor, bool upper) { return cholesky_solve(cx, identity_like(factor), factor, upper); });
  op("aten::linalg_ldl_factor_ex(Tensor self, *, bool hermitian=False, bool check_errors=False) -> (Tensor LD, Tensor "
     "pivots, Tensor info)",
     ldl_factor_ex);
  op("aten::linalg_ldl_factor(Tensor self, *, bool hermitian=False) -> (Tensor LD, Tensor pivots)",
     [](Context& cx, Value a, bool hermitian) {
       const auto [factors, pivots, info] = ldl_factor_ex(cx, a, hermitian, false);
       return std::pair(factors, pivots);
     });
  op("aten::linalg_ldl_solve(Tensor LD, Tensor pivots, Tensor B, *, bool hermitian=False) -> Tensor", ldl_solve);
}

}  // namespace opweave::opset9::symmetric_rules
