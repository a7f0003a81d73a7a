// Singular values and symmetric eigenvalues by one-sided Jacobi rotations, and what follows from them.
// The vectors are declined: their signs, and their directions where values repeat, are whatever LAPACK happens on.
#include "opset9/formulas/linalg.hpp"

namespace opweave::opset9::spectrum_rules {
namespace {

using namespace common;

using namespace linalg;

/// Convergence is quadratic and takes some ten sweeps. This only ends the loop on input that never settles.
constexpr int most_sweeps = 60;

Value row_lengths(Value a) { return weave::reduce(a.context(), "ReduceL2", a, {-1}, true); }

/// Rotates pairs of rows of `matrices[0]` until all are orthogonal. The other matrices undergo the same rotations.
/// NextState t pairs row i with row t - i, modulo their number: those pairs are disjoint, and each comes up once in a
/// sweep.
Values orthogonalize_rows(Context& cx, Values matrices) {
  const SymInt count = matrices[0].size(-2);
  const Value numbers = weave::iota(cx, count);
  const double tolerance = 4 * common::format_of(matrices[0].dtype()).epsilon();
  matrices.push_back(cx.tensor(0, i64));  // how many iterations in a row found nothing to do
  matrices = loop_up_to(cx, count * most_sweeps, matrices, [&](Value iteration, Values state) {
    const Value unwrapped = iteration + count - numbers;
    const Value partners = unwrapped - unwrapped / count * count;
    const auto of_partner = [&](Value x) { return pick(cx, x, -2, partners); };
    const Value own = row_lengths(state[0]);
    const Value other = of_partner(own);
    const Value overlap = sum_over(cx, state[0] * of_partner(state[0]), {-1}, true);
    const Value side = weave::unsqueeze(cx, cx.cast(partners - numbers, own.dtype()), {1});
    // Rows that are only rounding noise beside their partner never get orthogonal, and need not.
    const Value rotates = (abs(overlap) > own * other * tolerance) & (abs(side) > 0) &
                          (common::minimum(own, other) > common::maximum(own, other) * (tolerance * tolerance));
    // The two rows of a pair must turn opposite ways even when they are equally long.
    const Value gap = (other - own) * (other + own);
    const Value cotangent = abs(gap / (overlap * 2));
    const Value way = cx.op("Sign", {where(abs(gap) > 0, gap, side)}) * cx.op("Sign", {overlap});
    const Value tangent = where(rotates, way / (cotangent + sqrt(cotangent * cotangent + 1)), 0);
    const Value secant = sqrt(tangent * tangent + 1);
    for (std::size_t i = 0; i + 1 < state.size(); ++i) state[i] = (state[i] - of_partner(state[i]) * tangent) / secant;
    state.back() = where(cx.call("aten::any", {rotates}), 0, state.back() + 1);
    return NextState{state, state.back() < count};
  });
  matrices.pop_back();
  return matrices;
}

/// Rotating rows is right for any shape, and quicker when they are the fewer.
bool is_tall(Value a) { return (a.size(-2) - a.size(-1)).lowest() > 0; }

/// From the largest down.
Value singular_values(Context& cx, Value input) {
  const Value lengths = precisely(is_tall(input) ? transposed(input) : input, [&](Value a) {
    const Value scale = scale_of(a, {-2, -1});
    return weave::squeeze(cx, row_lengths(orthogonalize_rows(cx, {a / scale})[0]) * scale, {-1});
  });
  return cx.call<std::pair<Value, Value>>("aten::topk", {lengths, min(input.size(-2), input.size(-1))}).first;
}

/// A shift by its norm makes a symmetric matrix positive, so that its eigenvalues are its singular values.
Value eigenvalues(Context& cx, Value input, std::string_view triangle) {
  return precisely(mirrored_lower(triangle == "U" || triangle == "u" ? transposed(input) : input), [&](Value a) {
    const Value scale = scale_of(a, {-2, -1});
    const Value shift = weave::reduce(cx, "ReduceL2", a / scale, {-2, -1}, true);
    const Value values = weave::unsqueeze(cx, singular_values(cx, a / scale + identity_like(a) * shift), {-1});
    return weave::flip(cx, weave::squeeze(cx, (values - shift) * scale, {-1}), {-1});
  });
}

void decline_vectors(Context& cx, std::initializer_list<std::size_t> results) {
  if (std::ranges::any_of(results, [&](std::size_t result) { return cx.uses_result(result); })) {
    decline("the signs of the vectors are arbitrary and cannot be matched; only the values can be exported");
  }
}

/// Singular values up to the larger of these count as zero. Each is none, a number, or a tensor with one for each
/// matrix.
struct Tolerances {
  Arg absolute;
  Arg relative;

  /// `values` are the singular values of `a`, along their last axis.
  [[nodiscard]] Value significant(Context& cx, Value values, Value a) const {
    const auto for_each_matrix = [&](const Arg& given) {
      return weave::unsqueeze(cx, cx.tensor(given, values.dtype()), {-1});
    };
    const Value least = for_each_matrix(absolute.is_none() ? Arg(0) : absolute);
    const Value by_default = for_each_matrix(max(a.size(-2), a.size(-1))) * common::format_of(a.dtype()).epsilon();
    const Value share = relative.is_none() ? where(least > 0, 0, by_default) : for_each_matrix(relative);
    return values > common::maximum(least, share * weave::reduce(cx, "ReduceMax", values, {-1}, true));
  }
};

Value matrix_rank(Context& cx, Value a, const Arg& absolute, const Arg& relative, bool hermitian) {
  const Value values = singular_values(cx, hermitian ? mirrored_lower(a) : a);
  return count_over(cx, Tolerances{absolute, relative}.significant(cx, values, a), {-1});
}

/// Rotations Q make the rows of W = Q A orthogonal, and then the pseudoinverse is W^T Q, over their squared lengths.
Value pinv(Context& cx, Value input, const Arg& absolute, const Arg& relative, bool hermitian) {
  if (is_tall(input)) return transposed(pinv(cx, transposed(input), absolute, relative, hermitian));
  return precisely(hermitian ? mirrored_lower(input) : input, [&](Value a) {
    const Value scale = scale_of(a, {-2, -1});
    const Values rotated = orthogonalize_rows(cx, {a / scale, identity_like(a, a.size(-2), a.size(-2))});
    const Value lengths = row_lengths(rotated[0]);
    const Value kept = Tolerances{absolute, relative}.significant(cx, weave::squeeze(cx, lengths * scale, {-1}), input);
    const Value inverted = where(weave::unsqueeze(cx, kept, {-1}), rotated[0] / lengths / lengths, 0);
    return matmul(transposed(inverted), rotated[1]) / scale;
  });
}

Value cond(Context& cx, Value a, const Arg& order) {
  if (order.is_none() || order.is(2) || order.is(-2)) {
    const Value values = singular_values(cx, a);
    const Value largest = cx.call("aten::select.int", {values, -1, 0});
    const Value smallest = cx.call("aten::select.int", {values, -1, -1});
    return order.is(-2) ? smallest / largest : largest / smallest;
  }
  const char* norm = order.kind() == OPW_STRING ? "aten::linalg_matrix_norm.str_ord" : "aten::linalg_matrix_norm";
  const Value product = cx.call(norm, {a, order}) * cx.call(norm, {cx.call("aten::linalg_inv", {a}), order});
  return where(common::is_nan(product), infinity, product);
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& schema, const Callback& rule) { pack.op(schema).rule(since(9), rule); };
  op("aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor",
     [](Context& cx, Value a, const Arg& /*driver*/) { return singular_values(cx, a); });
  const Callback svd = [](Context& cx, const AllArguments& arguments) {
    decline_vectors(cx, {0, 2});
    return std::tuple(Value(), singular_values(cx, arguments.items[0].as<Value>()), Value());
  };
  op("aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None) -> (Tensor U, Tensor S, Tensor Vh)",
     svd);
  op("aten::_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None) -> (Tensor U, "
     "Tensor "
     "S, Tensor Vh)",
     svd);
  op("aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)", svd);

  op("aten::linalg_eigvalsh(Tensor self, str UPLO=\"L\") -> Tensor", eigenvalues);
  const Callback eigh = [](Context& cx, const AllArguments& arguments) {
    decline_vectors(cx, {1});
    return std::pair(eigenvalues(cx, arguments.items[0].as<Value>(), arguments.items[1].as<std::string_view>()),
                     Value());
  };
  op("aten::linalg_eigh(Tensor self, str UPLO=\"L\") -> (Tensor eigenvalues, Tensor eigenvectors)", eigh);
  op("aten::_linalg_eigh(Tensor A, str UPLO=\"L\", bool compute_v=True) -> (Tensor eigenvalues, Tensor eigenvectors)",
     eigh);

  const std::string rest = ", bool hermitian=False) -> Tensor";
  const Callback rank_above = [](Context& cx, Value a, const Arg& least, bool hermitian) {
    return matrix_rank(cx, a, least, 0, hermitian);
  };
  op("aten::linalg_matrix_rank(Tensor self, float tol" + rest, rank_above);
  op("aten::linalg_matrix_rank.tol_tensor(Tensor input, Tensor tol" + rest, rank_above);
  op("aten::linalg_matrix_rank.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None" + rest, matrix_rank);
  op("aten::linalg_matrix_rank.atol_rtol_tensor(Tensor input, *, Tensor? atol=None, Tensor? rtol=None" + rest,
     matrix_rank);
  const Callback pinv_above = [](Context& cx, Value a, const Arg& share, bool hermitian) {
    return pinv(cx, a, {}, share, hermitian);
  };
  op("aten::linalg_pinv(Tensor self, float rcond" + rest, pinv_above);
  op("aten::linalg_pinv.rcond_tensor(Tensor self, Tensor rcond" + rest, pinv_above);
  op("aten::linalg_pinv.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None" + rest, pinv);
  op("aten::linalg_pinv.atol_rtol_tensor(Tensor self, *, Tensor? atol=None, Tensor? rtol=None" + rest, pinv);
  op("aten::pinverse(Tensor self, float rcond=1.0000000000000001e-15) -> Tensor",
     [](Context& cx, Value a, const Arg& share) { return pinv(cx, a, {}, share, false); });
  op("aten::linalg_cond(Tensor self, Scalar? p=None) -> Tensor", cond);
  op("aten::linalg_cond.p_str(Tensor self, str p) -> Tensor", cond);
}

}  // namespace opweave::opset9::spectrum_rules
