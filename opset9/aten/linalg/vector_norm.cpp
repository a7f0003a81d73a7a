// Norms of vectors and of matrices.
#include <cmath>

#include "plugins/common/reduction.hpp"

namespace opweave::opset9::vector_norm_rules {
namespace {

using namespace common;

using OptionalDType = std::optional<DType>;

/// A real tensor with the same norms, in the dtype of the result.
Value measured(Context& cx, const Arg& input, OptionalDType dtype) {
  const Value x = input.kind() == OPW_COMPLEX_TENSOR ? cx.call("aten::abs", {input}) : input.as<Value>();
  return dtype ? cx.cast(x, real_of(*dtype)) : x;
}

Value sum_of_powers(Context& cx, Value x, double order, const Ints& axes, bool keepdim) {
  return sum_over(cx, cx.op("Pow", {cx.op("Abs", {x}), cx.tensor(order, x.dtype())}), axes, keepdim);
}

Value vector_norm(Context& cx, const Arg& input, double order, const Dims& dims, bool keepdim, OptionalDType dtype) {
  const Value x = measured(cx, input, dtype);
  const Ints axes = reduced_axes(x, dims);
  if (order == 1 || order == 2) return weave::reduce(cx, order == 1 ? "ReduceL1" : "ReduceL2", x, axes, keepdim);
  if (std::isinf(order)) return cx.call(order > 0 ? "aten::amax" : "aten::amin", {cx.op("Abs", {x}), axes, keepdim});
  if (order == 0) return cx.cast(count_over(cx, cx.cast(x, boolean), axes, keepdim), x.dtype());
  const Value total = sum_of_powers(cx, at_least_float32(x), order, axes, keepdim);
  return cx.cast(cx.op("Pow", {total, cx.tensor(1 / order, total.dtype())}), x.dtype());
}

Value powsum(Context& cx, const Arg& input, double order, const Dims& dims, bool keepdim, OptionalDType dtype) {
  const Value x = measured(cx, input, dtype);
  return cx.cast(sum_of_powers(cx, at_least_float32(x), order, reduced_axes(x, dims), keepdim), x.dtype());
}

Value norm(Context& cx, const Arg& x, std::optional<double> order, const Dims& dims, bool keepdim,
           OptionalDType dtype) {
  return vector_norm(cx, x, order.value_or(2), dims, keepdim, dtype);
}

Value renorm(Context& cx, Value x, double order, std::int64_t dim, const Scalar& limit) {
  Ints others = every_axis(x);
  std::erase(others, x.axis(dim));
  const Value norms = vector_norm(cx, x, order, others, true, {});
  return where(norms > limit, x * (limit / (norms + 1e-7)), x);
}

// Matrices

/// Reduces the singular values of the matrices that lie along `dims`.
Value of_singular_values(Context& cx, const Arg& input, const char* reduction, const Ints& dims, bool keepdim) {
  const Value x = measured(cx, input, {});
  const Ints axes{x.axis(dims[0]), x.axis(dims[1])};
  Ints order = every_axis(x);
  std::erase_if(order, [&](std::int64_t axis) { return axis == axes[0] || axis == axes[1]; });
  order.insert(order.end(), axes.begin(), axes.end());
  const Value values = cx.call("aten::linalg_svdvals", {cx.call<Arg>("aten::permute", {input, order})});
  const Value result = cx.call(reduction, {values, Ints{-1}});
  return keepdim ? weave::unsqueeze(cx, result, {std::min(axes[0], axes[1]), std::max(axes[0], axes[1])}) : result;
}

/// `order` is a number, "fro" or "nuc".
Value matrix_norm(Context& cx, const Arg& input, const Arg& order, const Ints& dims, bool keepdim,
                  OptionalDType dtype) {
  if (dims.size() != 2) decline("needs two dimensions");
  if (order.same_as("fro")) return vector_norm(cx, input, 2, dims, keepdim, dtype);
  const auto converted = [&] { return dtype ? cx.call<Arg>("aten::to.dtype", {input, *dtype}) : input; };
  if (order.same_as("nuc")) return of_singular_values(cx, converted(), "aten::sum.dim_IntList", dims, keepdim);
  const auto p = order.as<double>();
  const char* extreme = p > 0 ? "aten::amax" : "aten::amin";
  if (std::abs(p) == 2) return of_singular_values(cx, converted(), extreme, dims, keepdim);
  if (std::abs(p) != 1 && !std::isinf(p)) decline("knows no matrix norm of this order");
  const std::size_t summed = std::isinf(p) ? 1 : 0;
  const Value sums = vector_norm(cx, input, 1, Ints{dims[summed]}, true, dtype);
  const Value result = cx.call(extreme, {sums, Ints{dims[1 - summed]}, true});
  return keepdim ? result : weave::squeeze(cx, result, dims);
}

Value linalg_norm(Context& cx, const Arg& x, const Arg& order, const Dims& dims, bool keepdim, OptionalDType dtype) {
  const Ints axes = reduced_axes(measured(cx, x, {}), dims);
  if (!order.is_none() && axes.size() == 2) return matrix_norm(cx, x, order, axes, keepdim, dtype);
  return vector_norm(cx, x, order.value_or(2.0), dims, keepdim, dtype);
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& signature, const Callback& rule) {
    pack.op(signature + " -> Tensor").rule(since(9), rule);
  };
  const std::string rest = ", bool keepdim=False, *, ScalarType? dtype=None)";
  op("aten::linalg_vector_norm(Tensor self, Scalar ord=2, int[1]? dim=None" + rest, vector_norm);
  op("aten::linalg__powsum(Tensor self, Scalar ord=2, int[1]? dim=None" + rest, powsum);
  op("aten::linalg_matrix_norm(Tensor self, Scalar ord, int[] dim=[-2, -1]" + rest, matrix_norm);
  op("aten::linalg_matrix_norm.str_ord(Tensor self, str ord=\"fro\", int[] dim=[-2, -1]" + rest, matrix_norm);
  op("aten::linalg_norm(Tensor self, Scalar? ord=None, int[1]? dim=None" + rest, linalg_norm);
  op("aten::linalg_norm.ord_str(Tensor self, str ord, int[1]? dim=None" + rest, linalg_norm);

  op("aten::norm.Scalar(Tensor self, Scalar p=2)",
     [](Context& cx, const Arg& x, double order) { return norm(cx, x, order, {}, false, {}); });
  op("aten::norm.ScalarOpt_dtype(Tensor self, Scalar? p, *, ScalarType dtype)",
     [](Context& cx, const Arg& x, std::optional<double> order, DType dtype) {
       return norm(cx, x, order, {}, false, dtype);
     });
  op("aten::norm.ScalarOpt_dim(Tensor self, Scalar? p, int[1] dim, bool keepdim=False)",
     [](Context& cx, const Arg& x, std::optional<double> order, const Dims& dims, bool keepdim) {
       return norm(cx, x, order, dims, keepdim, {});
     });
  op("aten::norm.ScalarOpt_dim_dtype(Tensor self, Scalar? p, int[1] dim, bool keepdim, *, ScalarType dtype)", norm);
  op("aten::frobenius_norm.dim(Tensor self, int[1] dim, bool keepdim=False)",
     [](Context& cx, const Arg& x, const Dims& dims, bool keepdim) { return norm(cx, x, 2, dims, keepdim, {}); });
  op("aten::nuclear_norm(Tensor self, bool keepdim=False)",
     [](Context& cx, Value x, bool keepdim) { return matrix_norm(cx, x, "nuc", {0, 1}, keepdim, {}); });
  op("aten::nuclear_norm.dim(Tensor self, int[2] dim, bool keepdim=False)",
     [](Context& cx, Value x, const Ints& dims, bool keepdim) { return matrix_norm(cx, x, "nuc", dims, keepdim, {}); });
  op("aten::dist(Tensor self, Tensor other, Scalar p=2)", [](Context& cx, const Arg& a, const Arg& b, double order) {
    return norm(cx, cx.call<Arg>("aten::sub.Tensor", {a, b}), order, {}, false, {});
  });
  pack.op("aten::renorm(Tensor self, Scalar p, int dim, Scalar maxnorm) -> Tensor")
      .computes_in_float32()
      .rule(since(9), renorm);
}

}  // namespace opweave::opset9::vector_norm_rules
