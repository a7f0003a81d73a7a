// LU factorization with LAPACK's partial pivoting, and what follows from it: solutions, inverses and determinants.
#include "opset9/formulas/lu.hpp"

#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::lu_rules {
namespace {

using namespace common;
using namespace lu_formulas;

using namespace linalg;

Factored from_lapack(Context& cx, Value lu, Value pivots) { return {lu, cx.cast(pivots, i64) - 1}; }

/// [..., m, 1]: the rows after the pivots' exchanges or, with `undo`, after taking those back.
Value exchanged_order(Context& cx, const Factored& f, bool undo) {
  if (f.order && !undo) return f.order;
  const Value chosen = weave::unsqueeze(cx, f.pivots, {-2});
  const SymInt steps = f.pivots.size(-1);
  return loop_times(cx, steps, batched_with(row_numbers(f.lu), chosen), [&](Value iteration, Value order) {
    const Value k = undo ? (steps - 1) - iteration : iteration;
    return swap_rows(order, k, column(chosen, k));
  });
}

Value exchange_rows(Context& cx, Value b, const Factored& f, bool undo) {
  const Value order = exchanged_order(cx, f, undo);
  return rows_in_order(batched_with(b, order), order);
}

Value solve_factored(Context& cx, const Factored& f, Value b, bool left = true, bool adjoint = false) {
  if (!left) return transposed(solve_factored(cx, f, transposed(b), true, !adjoint));
  if (!adjoint)
    return solve_triangular(f.lu, solve_triangular(f.lu, exchange_rows(cx, b, f, false), false, true), true);
  const Value turned = transposed(f.lu);
  return exchange_rows(cx, solve_triangular(turned, solve_triangular(turned, b, false), true, true), f, true);
}

using Triple = std::tuple<Value, Value, Value>;

/// P, L and U.
Triple unpack(Context& cx, const Factored& f) {
  const SymInt rows = f.lu.size(-2);
  const SymInt steps = min(rows, f.lu.size(-1));
  const Value left = cx.assume_shape(weave::slice(cx, f.lu, -1, 0, steps), matrices_like(f.lu, rows, steps));
  const Value lower = where(row_numbers(left) > column_numbers(left), left, identity_like(left));
  return {f.pivots ? exchange_rows(cx, identity_like(f.lu, rows, rows), f, true) : Value(), lower,
          upper_triangle(weave::slice(cx, f.lu, -2, 0, steps))};
}

Triple lu_unpack(Context& cx, Value lu, Value pivots, bool data, bool permutation) {
  const auto [p, lower, upper] = unpack(cx, permutation ? from_lapack(cx, lu, pivots) : Factored{lu, {}});
  const Value nothing = weave::full(cx, {0}, 0, lu.dtype());
  return {permutation ? p : nothing, data ? lower : nothing, data ? upper : nothing};
}

Triple lu_factor_ex(Context& cx, Value a, bool pivoting, bool /*check_errors*/) {
  const Factored f = factor(cx, a, pivoting);
  return {f.lu, f.lapack_pivots(), f.info()};
}

// Solutions

/// `b` holds vectors if it has the shape of `a` less its last axis.
Value solve(Context& cx, const Factored& f, Value b, bool left) {
  const Sizes shape = b.shape();
  const auto may_match = [](SymInt x, SymInt y) { return !x.known() || !y.known() || *x == *y; };
  const Sizes leading = f.lu.shape();
  const bool vectors = b.rank() == 1 || (b.rank() == f.lu.rank() - 1 &&
                                         std::equal(shape.begin(), shape.end(), leading.begin(), may_match));
  if (!vectors) return solve_factored(cx, f, b, left);
  if (b.rank() > 1 &&
      !std::equal(shape.begin(), shape.end() - 1, leading.begin(), [](SymInt x, SymInt y) { return x.same_as(y); })) {
    decline(
        "with these dynamic sizes B could be a batch of vectors or of matrices; pass B.unsqueeze(-1) for vectors, or "
        "use --shape");
  }
  return weave::squeeze(cx, solve_factored(cx, f, weave::unsqueeze(cx, b, {-1}), left), {-1});
}

Value inverse(Context& cx, Value a) { return solve_factored(cx, factor(cx, a), identity_like(a)); }

Value tensorinv(Context& cx, Value x, std::int64_t split) {
  Sizes shape = x.shape();
  if (split < 0 || split > x.rank()) decline("needs `ind` within the rank");
  const SymInt size = product({shape.begin(), shape.begin() + split});
  std::ranges::rotate(shape, shape.begin() + split);
  return weave::reshape(cx, inverse(cx, weave::reshape(cx, x, {size, size})), shape);
}

Value tensorsolve(Context& cx, Value a, Value b, const Dims& moved_last) {
  Ints order = every_axis(a);
  for (const std::int64_t dim : moved_last.value_or(Ints{})) {
    std::erase(order, a.axis(dim));
    order.push_back(a.axis(dim));
  }
  const Value arranged = weave::permute(cx, a, order);
  const Sizes shape = arranged.shape();
  const Value x = solve(cx, factor(cx, weave::reshape(cx, arranged, {b.numel(), b.numel()})), as_vector(cx, b), true);
  return weave::reshape(cx, x, {shape.begin() + std::min(b.rank(), a.rank()), shape.end()});
}
Value det(Context& cx, Value a) { return cx.op("Det", {a}); }

std::pair<Value, Value> slogdet(Context& cx, Value a) {
  const Value factors = signed_diagonal(cx, a);
  return {product_of(cx, cx.call("aten::sign", {factors})), sum_over(cx, common::log(common::abs(factors)), {-1})};
}

Value logdet(Context& cx, Value a) {
  const auto [sign, logarithm] = slogdet(cx, a);
  return where(sign < 0, not_a_number, logarithm);
}

/// The results of an internal form: its own, then the factors.
Arg with_factors(Context& cx, Args results, Value a) {
  const Factored f = factor(cx, a);
  results.insert(results.end(), {f.lu, f.lapack_pivots()});
  return Arg::tuple(results);
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& schema, const Callback& rule) { pack.op(schema).rule(since(9), rule); };
  op("aten::linalg_lu_factor(Tensor A, *, bool pivot=True) -> (Tensor LU, Tensor pivots)",
     [](Context& cx, Value a, bool pivoting) {
       const Factored f = factor(cx, a, pivoting);
       return std::pair(f.lu, f.lapack_pivots());
     });
  op("aten::linalg_lu_factor_ex(Tensor A, *, bool pivot=True, bool check_errors=False) -> (Tensor LU, Tensor pivots, "
     "Tensor "
     "info)",
     lu_factor_ex);
  op("aten::_lu_with_info(Tensor self, bool pivot=True, bool check_errors=True) -> (Tensor LU, Tensor pivots, Tensor "
     "info)",
     lu_factor_ex);
  op("aten::linalg_lu(Tensor A, *, bool pivot=True) -> (Tensor P, Tensor L, Tensor U)",
     [](Context& cx, Value a, bool pivoting) { return unpack(cx, factor(cx, a, pivoting)); });
  op("aten::lu_unpack(Tensor LU_data, Tensor LU_pivots, bool unpack_data=True, bool unpack_pivots=True) -> (Tensor P, "
     "Tensor "
     "L, Tensor U)",
     lu_unpack);
  op("aten::linalg_lu_solve(Tensor LU, Tensor pivots, Tensor B, *, bool left=True, bool adjoint=False) -> Tensor",
     [](Context& cx, Value lu, Value pivots, Value b, bool left, bool adjoint) {
       return solve_factored(cx, from_lapack(cx, lu, pivots), b, left, adjoint);
     });
  op("aten::lu_solve(Tensor self, Tensor LU_data, Tensor LU_pivots) -> Tensor",
     [](Context& cx, Value b, Value lu, Value pivots) { return solve_factored(cx, from_lapack(cx, lu, pivots), b); });

  op("aten::linalg_solve(Tensor A, Tensor B, *, bool left=True) -> Tensor",
     [](Context& cx, Value a, Value b, bool left) { return solve(cx, factor(cx, a), b, left); });
  op("aten::linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor "
     "info)",
     [](Context& cx, Value a, Value b, bool left, bool /*check_errors*/) {
       const Factored f = factor(cx, a);
       return std::pair(solve(cx, f, b, left), f.info());
     });
  op("aten::_linalg_solve_ex(Tensor A, Tensor B, *, bool left=True, bool check_errors=False) -> (Tensor result, Tensor "
     "LU, "
     "Tensor pivots, Tensor info)",
     [](Context& cx, Value a, Value b, bool left, bool /*check_errors*/) {
       const Factored f = factor(cx, a);
       return std::tuple(solve(cx, f, b, left), f.lu, f.lapack_pivots(), f.info());
     });
  op("aten::linalg_solve_triangular(Tensor self, Tensor B, *, bool upper, bool left=True, bool unitriangular=False) -> "
     "Tensor",
     [](Context&, Value a, Value b, bool upper, bool left, bool unit) {
       return left ? solve_triangular(a, b, upper, unit)
                   : transposed(solve_triangular(transposed(a), transposed(b), !upper, unit));
     });
  op("aten::triangular_solve(Tensor self, Tensor A, bool upper=True, bool transpose=False, bool unitriangular=False) "
     "-> "
     "(Tensor solution, Tensor cloned_coefficient)",
     [](Context&, Value b, Value a, bool upper, bool transpose, bool unit) {
       return std::pair(solve_triangular(transpose ? transposed(a) : a, b, upper != transpose, unit),
                        batched_with(a, b));
     });
  op("aten::linalg_inv(Tensor A) -> Tensor", inverse);
  op("aten::inverse(Tensor self) -> Tensor", inverse);
  op("aten::linalg_inv_ex(Tensor A, *, bool check_errors=False) -> (Tensor inverse, Tensor info)",
     [](Context& cx, Value a, bool /*check_errors*/) {
       const Factored f = factor(cx, a);
       return std::pair(solve_factored(cx, f, identity_like(a)), f.info());
     });
  op("aten::linalg_tensorinv(Tensor self, int ind=2) -> Tensor", tensorinv);
  op("aten::linalg_tensorsolve(Tensor self, Tensor other, int[]? dims=None) -> Tensor", tensorsolve);
  // ONNX cannot raise: where PyTorch would, the result holds NaN or infinity.
  op("aten::_linalg_check_errors(Tensor info, str api_name, *, bool is_matrix) -> ()",
     [](Context&, const AllArguments&) {});
  op("aten::linalg_det(Tensor A) -> Tensor", det);
  op("aten::det(Tensor self) -> Tensor", det);
  op("aten::_linalg_det(Tensor A) -> (Tensor result, Tensor LU, Tensor pivots)",
     [](Context& cx, Value a) { return with_factors(cx, {det(cx, a)}, a); });
  op("aten::linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet)", slogdet);
  op("aten::slogdet(Tensor self) -> (Tensor sign, Tensor logabsdet)", slogdet);
  op("aten::_linalg_slogdet(Tensor A) -> (Tensor sign, Tensor logabsdet, Tensor LU, Tensor pivots)",
     [](Context& cx, Value a) {
       const auto [sign, logarithm] = slogdet(cx, a);
       return with_factors(cx, {sign, logarithm}, a);
     });
  op("aten::logdet(Tensor self) -> Tensor", logdet);
}

}  // namespace opweave::opset9::lu_rules
