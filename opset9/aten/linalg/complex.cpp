// Solutions, inverses and determinants of complex matrices.
//
// With each element a + bi as the block [a, -b; b, a], sums, products and adjoints of complex matrices are those of
// real ones. So most rules only call their own operator on such matrices.
#include "opset9/formulas/jacobi.hpp"

namespace opweave::opset9::complex_linalg_rules {
namespace {

using namespace jacobi;

Value in_blocks(Context& cx, const Parts& a) {
  const auto stacked = [&](Value first, Value second, std::int64_t axis) {
    return cx.call("aten::stack", {Values{first, second}, axis});
  };
  return weave::reshape(cx, stacked(stacked(a.re, -a.im, -1), stacked(a.im, a.re, -1), -3),
                        matrices_like(a.re, a.re.size(-2) * 2, a.re.size(-1) * 2));
}

Value in_blocks(Context& cx, const Arg& a) { return in_blocks(cx, parts_of(cx, a)); }

Complex from_blocks(Context& cx, Value a) {
  const Value blocks = weave::reshape(cx, a, joined(batch_of(a), {a.size(-2) / 2, 2, a.size(-1) / 2, 2}));
  return {transposed(pick(cx, blocks, -1, cx.tensor(0)))};
}

/// LAPACK's `info`, which counts rows from 1, for half as many rows.
Value halved(const Arg& info) { return (info.as<Value>() + 1) / 2; }

/// Calls `op` with every complex tensor in blocks. Its result is a matrix, or a matrix and an `info`.
Arg through_reals(Context& cx, const std::string& op, Args arguments) {
  for (Arg& argument : arguments) {
    if (is_complex_tensor(argument)) argument = in_blocks(cx, argument);
  }
  const Arg result = cx.call<Arg>(op.c_str(), arguments);
  if (!result.is_container()) return from_blocks(cx, result.as<Value>());
  return Arg::tuple({from_blocks(cx, result[0].as<Value>()), halved(result[1])});
}

Callback of_matrices(const std::string& op) {
  return [op](Context& cx, const AllArguments& given) {
    require_complex(given.items);
    return through_reals(cx, op, given.items);
  };
}

/// For (matrix, upper, ...), of which only one triangle counts.
Callback of_hermitian(const std::string& op) {
  return [op](Context& cx, AllArguments given) {
    Args& args = given.items;
    args[0] = tensor_of(hermitian(parts_of(cx, args[0].as<Complex>()), args[1].as<bool>()));
    return through_reals(cx, op, args);
  };
}

/// The solution and `info`. `b` holds vectors if it has the shape of `a` less its last axis.
std::pair<Arg, Arg> solve(Context& cx, Complex a, Complex b, bool left, bool /*check_errors*/) {
  const Sizes sides = shape_of(b);
  const Sizes leading = part(shape_of(a), 0, a.pairs.rank() - 2);
  const bool vectors = sides.size() == 1 || same(sides, leading);
  if (!vectors && sides.size() == leading.size() && !all_known(joined(sides, leading))) {
    decline("with these dynamic sizes B could be a batch of vectors or of matrices; pass B.unsqueeze(-1) for vectors");
  }
  const Ints added = vectors ? Ints{-2} : Ints{};
  const Value real_sides = batched_with(in_blocks(cx, Complex{weave::unsqueeze(cx, b.pairs, added)}), in_blocks(cx, a));
  const Arg solved = cx.call<Arg>("aten::linalg_solve_ex", {in_blocks(cx, a), real_sides, left});
  return {Complex{weave::squeeze(cx, from_blocks(cx, solved[0].as<Value>()).pairs, added)}, halved(solved[1])};
}

Arg solve_with_triangle(Context& cx, Complex matrix, Complex b, bool upper, bool left, bool unit) {
  const Parts a = parts_of(cx, matrix);
  const Value rows = row_numbers(a.re);
  const Value columns = column_numbers(a.re);
  const Parts middle = unit ? Parts{identity_like(a.re), {}} : or_zero(equal(rows, columns), a);
  const Value blocks = in_blocks(cx, select(upper ? rows < columns : rows > columns, a, middle));
  return from_blocks(cx, cx.call("aten::linalg_solve", {blocks, batched_with(in_blocks(cx, b), blocks), left}));
}

/// The factors of the determinant: R's diagonal, each times the determinant of its reflection.
Parts determinant_factors(Context& cx, Complex a) {
  const Reflections q = geqrf(cx, parts_of(cx, a));
  const Parts one{like(q.factors.re, 1), {}};
  return select(q.factors.length() > 0, -q.factors / q.factors.conjugate(), one) * diagonal(q.packed.re);
}

Arg product_of(Context& cx, const Parts& factors) {
  return cx.call<Arg>("aten::prod.dim_int", {tensor_of(factors), -1});
}

Arg slogdet(Context& cx, Complex a) {
  const Parts factors = determinant_factors(cx, a);
  const Value sizes = factors.length();
  return Arg::tuple({product_of(cx, or_zero(~equal(sizes, 0), factors / sizes)), sum_over(cx, log(sizes), {-1})});
}

Arg det(Context& cx, Complex a) { return product_of(cx, determinant_factors(cx, a)); }

/// An internal form, whose further results from `first` to `end` are the LU factors.
void decline_factors(Context& cx, std::size_t first, std::size_t end) {
  for (std::size_t i = first; i < end; ++i) {
    if (cx.uses_result(i)) decline("the LU factors of a complex matrix are not supported");
  }
}

}  // namespace

void add_to(Pack& pack) {
  for (const std::string op :
       {"aten::linalg_inv", "aten::inverse", "aten::linalg_inv_ex", "aten::linalg_matrix_exp", "aten::matrix_exp",
        "aten::linalg_matrix_power", "aten::matrix_power", "aten::cholesky_solve", "aten::cholesky_inverse"}) {
    pack.rule(op, since(9), of_matrices(op));
  }
  for (const std::string op : {"aten::linalg_cholesky", "aten::linalg_cholesky_ex"}) {
    pack.rule(op, since(9), of_hermitian(op));
  }
  pack.rule("aten::linalg_solve", since(9),
            [](Context& cx, Complex a, Complex b, bool left) { return solve(cx, a, b, left, false).first; });
  pack.rule("aten::linalg_solve_ex", since(9), solve);
  pack.rule("aten::_linalg_solve_ex", since(9), [](Context& cx, Complex a, Complex b, bool left, bool checks) {
    decline_factors(cx, 1, 3);
    const auto [solution, info] = solve(cx, a, b, left, checks);
    return Arg::tuple({solution, {}, {}, info});
  });
  pack.rule("aten::linalg_solve_triangular", since(9), solve_with_triangle);
  for (const char* op : {"aten::linalg_det", "aten::det"}) pack.rule(op, since(9), det);
  for (const char* op : {"aten::linalg_slogdet", "aten::slogdet"}) pack.rule(op, since(9), slogdet);
  pack.rule("aten::_linalg_det", since(9), [](Context& cx, Complex a) {
    decline_factors(cx, 1, 3);
    return Arg::tuple({det(cx, a), {}, {}});
  });
  pack.rule("aten::_linalg_slogdet", since(9), [](Context& cx, Complex a) {
    decline_factors(cx, 2, 4);
    return Arg::tuple(joined(slogdet(cx, a).as<Args>(), Args(2)));
  });
}

}  // namespace opweave::opset9::complex_linalg_rules
