// Singular values and Hermitian eigenvalues with their vectors, and what follows from them.
#include "opset9/formulas/jacobi.hpp"
#include "signs.hpp"

namespace opweave::opset9::spectrum_rules {
namespace {

using namespace jacobi;

Value singular_values(Context& cx, const Arg& a) { return svd(cx, real_or_parts(cx, a), Vectors::none).values; }

/// Whether the program reads any of these results. Their signs are whatever LAPACK happens on.
bool uses_vectors(Context& cx, const std::vector<signs::Vectors>& results) {
  if (std::ranges::none_of(results, [&](const signs::Vectors& vectors) { return cx.uses_result(vectors.result); }))
    return false;
  signs::require_no_effect(cx, results);
  cx.warn("where values repeat or singular values are 0, these vectors are not unique and may differ from PyTorch's");
  return true;
}

Arg or_none(const Parts& z) { return z.re ? tensor_of(z) : Arg(); }

/// `as_rows` says whether the last result is Vh, or V.
Arg decompose(Context& cx, const Arg& a, bool full, bool with_vectors, bool as_rows) {
  if (!with_vectors && (cx.uses_result(0) || cx.uses_result(2))) decline("compute_uv=False leaves no vectors to read");
  const Vectors wanted = full ? Vectors::full : Vectors::reduced;
  const Parts matrix = real_or_parts(cx, a);
  const SymInt rows = matrix.re.size(-2);
  const SymInt columns = matrix.re.size(-1);
  const bool used =
      uses_vectors(cx, {{0, false, full ? rows - columns : 0, columns}, {2, as_rows, full ? columns - rows : 0, rows}});
  const auto [u, values, vh] = svd(cx, matrix, used ? wanted : Vectors::none);
  return Arg::tuple({or_none(u), values, or_none(as_rows || !vh.re ? vh : adjoint(vh))});
}

Decomposition eigen(Context& cx, const Arg& a, std::string_view triangle, bool with_vectors) {
  return eigh(cx, hermitian(real_or_parts(cx, a), triangle == "U" || triangle == "u"), with_vectors);
}

Arg values_and_vectors(Context& cx, const Arg& a, std::string_view triangle) {
  const Decomposition found = eigen(cx, a, triangle, uses_vectors(cx, {{.result = 1}}));
  return Arg::tuple({found.values, or_none(found.u)});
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

Parts matrix_of(Context& cx, const Arg& input, bool is_hermitian) {
  return is_hermitian ? hermitian(real_or_parts(cx, input), false) : real_or_parts(cx, input);
}

Value matrix_rank(Context& cx, const Arg& input, const Arg& absolute, const Arg& relative, bool is_hermitian) {
  const Parts a = matrix_of(cx, input, is_hermitian);
  return count_over(cx, Tolerances{absolute, relative}.significant(cx, svd(cx, a, Vectors::none).values, a.re), {-1});
}

/// The pseudoinverse is this times U's adjoint.
Parts over_values(Context& cx, const Decomposition& found, Value kept) {
  return adjoint(found.vh) * weave::unsqueeze(cx, where(kept, 1 / found.values, 0), {-2});
}

Arg pinv(Context& cx, const Arg& input, const Arg& absolute, const Arg& relative, bool is_hermitian) {
  const Parts a = matrix_of(cx, input, is_hermitian);
  const Decomposition found = svd(cx, a, Vectors::reduced);
  const Value kept = Tolerances{absolute, relative}.significant(cx, found.values, a.re);
  return tensor_of(matrix_product(over_values(cx, found, kept), adjoint(found.u)));
}

/// The shortest of the best solutions. What else is given, and what is left empty, depends on LAPACK's driver.
Arg lstsq(Context& cx, const Arg& matrix, const Arg& sides, const Arg& rcond, std::optional<std::string_view> named) {
  const std::string_view driver = named.value_or("gelsy");
  const Parts a = real_or_parts(cx, matrix);
  Parts b = real_or_parts(cx, sides);
  const bool vectors = b.re.rank() == 1 || b.re.rank() == a.re.rank() - 1;
  if (vectors) b = b.map([&](Value x) { return weave::unsqueeze(cx, x, {-1}); });
  if (!rcond.is_none() && rcond.as<double>() < 0) decline("needs an rcond that is not negative");
  const Decomposition found = svd(cx, a, Vectors::reduced);
  const Value kept = Tolerances{{}, driver == "gels" ? Arg(0) : rcond}.significant(cx, found.values, a.re);
  const Parts x = matrix_product(over_values(cx, found, kept), matrix_product(adjoint(found.u), b));
  const auto nothing = [&](DType dtype) { return weave::full(cx, {0}, 0, dtype); };
  Value residuals = nothing(a.re.dtype());
  if (driver != "gelsy" && cx.uses_result(1) && (a.re.size(-2) - a.re.size(-1)).highest() > 0) {
    cx.require(a.re.size(-2), ">", a.re.size(-1));
    cx.require(cx.call("aten::all", {kept}), "the matrices of lstsq have full rank, and so have residuals");
    residuals = sum_over(cx, (matrix_product(a, x) - b).squared_length(), {-2});
  }
  return Arg::tuple({tensor_of(x.map([&](Value part) { return vectors ? weave::squeeze(cx, part, {-1}) : part; })),
                     residuals, driver == "gels" ? nothing(i64) : count_over(cx, kept, {-1}),
                     driver == "gelsd" || driver == "gelss" ? found.values : nothing(a.re.dtype())});
}

Value cond(Context& cx, const Arg& a, const Arg& order) {
  if (order.is_none() || order.is(2) || order.is(-2)) {
    const Value values = singular_values(cx, a);
    const Value largest = cx.call("aten::select.int", {values, -1, 0});
    const Value smallest = cx.call("aten::select.int", {values, -1, -1});
    return order.is(-2) ? smallest / largest : largest / smallest;
  }
  const char* norm = order.kind() == OPW_STRING ? "aten::linalg_matrix_norm.str_ord" : "aten::linalg_matrix_norm";
  const Value product = cx.call(norm, {a, order}) * cx.call(norm, {cx.call<Arg>("aten::linalg_inv", {a}), order});
  return where(common::is_nan(product), infinity, product);
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& schema, const Callback& rule) { pack.op(schema).rule(since(9), rule); };
  op("aten::linalg_svdvals(Tensor A, *, str? driver=None) -> Tensor",
     [](Context& cx, const Arg& a, const Arg& /*driver*/) { return singular_values(cx, a); });
  const std::string three = " -> (Tensor U, Tensor S, Tensor Vh)";
  op("aten::linalg_svd(Tensor A, bool full_matrices=True, *, str? driver=None)" + three,
     [](Context& cx, const Arg& a, bool full, const Arg& /*driver*/) { return decompose(cx, a, full, true, true); });
  op("aten::_linalg_svd(Tensor A, bool full_matrices=False, bool compute_uv=True, *, str? driver=None)" + three,
     [](Context& cx, const Arg& a, bool full, bool with_vectors, const Arg& /*driver*/) {
       return decompose(cx, a, full, with_vectors, true);
     });
  op("aten::svd(Tensor self, bool some=True, bool compute_uv=True) -> (Tensor U, Tensor S, Tensor V)",
     [](Context& cx, const Arg& a, bool some, bool with_vectors) {
       return decompose(cx, a, !some, with_vectors, false);
     });

  op("aten::linalg_eigvalsh(Tensor self, str UPLO=\"L\") -> Tensor",
     [](Context& cx, const Arg& a, std::string_view triangle) { return eigen(cx, a, triangle, false).values; });
  const std::string two = " -> (Tensor eigenvalues, Tensor eigenvectors)";
  op("aten::linalg_eigh(Tensor self, str UPLO=\"L\")" + two, values_and_vectors);
  op("aten::_linalg_eigh(Tensor A, str UPLO=\"L\", bool compute_v=True)" + two,
     [](Context& cx, const Arg& a, std::string_view triangle, bool with_vectors) {
       if (!with_vectors && cx.uses_result(1)) decline("compute_v=False leaves no vectors to read");
       return values_and_vectors(cx, a, triangle);
     });
  op("aten::linalg_lstsq(Tensor self, Tensor b, float? rcond=None, *, str? driver=None) -> (Tensor solution, "
     "Tensor residuals, Tensor rank, Tensor singular_values)",
     lstsq);

  const std::string rest = ", bool hermitian=False) -> Tensor";
  const Callback rank_above = [](Context& cx, const Arg& a, const Arg& least, bool is_hermitian) {
    return matrix_rank(cx, a, least, 0, is_hermitian);
  };
  op("aten::linalg_matrix_rank(Tensor self, float tol" + rest, rank_above);
  op("aten::linalg_matrix_rank.tol_tensor(Tensor input, Tensor tol" + rest, rank_above);
  op("aten::linalg_matrix_rank.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None" + rest, matrix_rank);
  op("aten::linalg_matrix_rank.atol_rtol_tensor(Tensor input, *, Tensor? atol=None, Tensor? rtol=None" + rest,
     matrix_rank);
  const Callback pinv_above = [](Context& cx, const Arg& a, const Arg& share, bool is_hermitian) {
    return pinv(cx, a, {}, share, is_hermitian);
  };
  op("aten::linalg_pinv(Tensor self, float rcond" + rest, pinv_above);
  op("aten::linalg_pinv.rcond_tensor(Tensor self, Tensor rcond" + rest, pinv_above);
  op("aten::linalg_pinv.atol_rtol_float(Tensor self, *, float? atol=None, float? rtol=None" + rest, pinv);
  op("aten::linalg_pinv.atol_rtol_tensor(Tensor self, *, Tensor? atol=None, Tensor? rtol=None" + rest, pinv);
  op("aten::pinverse(Tensor self, float rcond=1.0000000000000001e-15) -> Tensor",
     [](Context& cx, const Arg& a, const Arg& share) { return pinv(cx, a, {}, share, false); });
  op("aten::linalg_cond(Tensor self, Scalar? p=None) -> Tensor", cond);
  op("aten::linalg_cond.p_str(Tensor self, str p) -> Tensor", cond);
}

}  // namespace opweave::opset9::spectrum_rules
