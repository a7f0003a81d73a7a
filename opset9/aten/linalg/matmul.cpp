// Matrix products and linear layers.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::matmul_rules {
namespace {

using namespace common;

// Gemm's factors are float32 attributes, and it is not exact on integers.
bool fits_gemm(Value x, const Scalar& factor = 1) {
  if (!is_floating(x.dtype()) || !factor.is_literal()) return false;
  const auto number = factor.as<double>();
  return x.dtype() != f64 || static_cast<double>(static_cast<float>(number)) == number;
}

Value linear_layer(Context& cx, Value x, Value weight, std::optional<Value> bias) {
  const auto by_matmul = [&] {
    const Value product = matmul(cx, x, weight.rank() == 1 ? weight : swap_last_axes(cx, weight));
    return bias ? product + cx.cast(*bias, product.dtype()) : product;
  };
  if (!bias || !x.has_rank() || x.rank() != 2 || weight.rank() != 2 || !fits_gemm(x)) return by_matmul();
  return cx.either([&] { return cx.op("Gemm", {x, weight, cx.cast(*bias, x.dtype())}, {{"transB", 1}}); }, by_matmul);
}

// beta * x + alpha * product. With a beta of 0, x is not read: its NaNs do not spread.
// The factors take the tensors' dtype, which truncates them for integers.
Value scaled_sum(Context& cx, Value x, Value product, const Scalar& beta, const Scalar& alpha) {
  const auto scaled = [&](Value term, const Scalar& factor) {
    return factor.is(1) ? term : cx.call("aten::mul.Tensor", {term, cx.tensor(factor, term.dtype())});
  };
  product = scaled(product, alpha);
  return beta.is(0) ? product : cx.call("aten::add.Tensor", {product, scaled(x, beta)});
}

Value add_product(Context& cx, Value x, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  return scaled_sum(cx, x, matmul(cx, a, b), beta, alpha);
}

Value addmm_by_gemm(Context& cx, Value x, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  if (beta.is(0) || !fits_gemm(a, alpha) || !fits_gemm(a, beta)) decline("Gemm needs floats and static factors");
  return cx.op("Gemm", {a, b, x}, {{"alpha", alpha.as<double>()}, {"beta", beta.as<double>()}});
}

Value addbmm(Context& cx, Value x, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  const SymInt inner = a.size(0) * a.size(2);  // summing over the batch is one longer product
  const Value rows = weave::reshape(cx, weave::move_axis(cx, a, 0, 1), {a.size(1), inner});
  return add_product(cx, x, rows, weave::reshape(cx, b, {inner, b.size(2)}), beta, alpha);
}

Value outer(Context& cx, Value a, Value b) { return cx.call("aten::mul.Tensor", {weave::unsqueeze(cx, a, {1}), b}); }

Value addr(Context& cx, Value x, Value a, Value b, const Scalar& beta, const Scalar& alpha) {
  return scaled_sum(cx, x, outer(cx, a, b), beta, alpha);
}

Value inner(Context& cx, Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) return cx.call("aten::mul.Tensor", {a, b});
  if (b.rank() <= 2) return linear(cx, a, b, {});
  const Sizes leading = sizes_before(b, -1);
  const Value result = linear(cx, a, weave::reshape(cx, b, {product(leading), b.size(-1)}), {});
  return weave::reshape(cx, result, joined(sizes_before(a, -1), leading));
}

Value bilinear(Context& cx, Value a, Value b, Value weight, std::optional<Value> bias) {
  const SymInt outputs = weight.size(0);
  const Value matrix = weave::reshape(cx, weave::move_axis(cx, weight, 1, 0), {weight.size(1), outputs * b.size(-1)});
  const Value half = weave::reshape(cx, matmul(cx, a, matrix), joined(sizes_before(a, -1), {outputs, b.size(-1)}));
  const Value result = weave::squeeze(cx, matmul(cx, half, weave::unsqueeze(cx, b, {-1})), {-1});
  return bias ? result + *bias : result;
}

Value trilinear(Context& cx, Value a, Value b, Value c, const Ints& a_axes, const Ints& b_axes, const Ints& c_axes,
                const Ints& summed, std::int64_t /*unroll_dim*/) {
  const Value all = weave::unsqueeze(cx, a, a_axes) * weave::unsqueeze(cx, b, b_axes) * weave::unsqueeze(cx, c, c_axes);
  return sum_over(cx, all, summed);
}

Value product_in(Context& cx, Value a, Value b, DType dtype) {
  return matmul(cx, cx.cast(a, dtype), cx.cast(b, dtype));
}

// Rows up to each offset, from the one before, are multiplied by that group's matrix. Later rows are zero.
Value grouped_rows(Context& cx, Value x, Value matrices, Value offsets) {
  Values parts;
  SymInt start = 0;
  for (std::int64_t group = 0; group < *matrices.size(0); ++group) {
    const SymInt end = cx.to_size(pick(cx, cx.cast(offsets, i64), 0, cx.ints(group)));
    const Value matrix = pick(cx, matrices, 0, cx.tensor(group));
    parts.push_back(matmul(cx, weave::slice(cx, x, 0, start, end), matrix));
    start = end;
  }
  parts.push_back(weave::full(cx, {x.size(0) - start, matrices.size(2)}, 0, x.dtype()));
  return cx.assume_shape(weave::concat(cx, parts, 0), {x.size(0), matrices.size(2)});
}

Value grouped_mm(Context& cx, Value a, Value b, std::optional<Value> offsets) {
  if (a.rank() == 3 && b.rank() == 3 && !offsets) return matmul(cx, a, b);
  if (!offsets || a.rank() + b.rank() != 5) decline("groups along the summed axis are not supported");
  if (a.rank() == 2) return grouped_rows(cx, a, b, *offsets);
  return swap_last_axes(cx, grouped_rows(cx, swap_last_axes(cx, b), swap_last_axes(cx, a), *offsets));
}

}  // namespace

void add_to(Pack& pack) {
  for (const char* schema :
       {"aten::matmul(Tensor self, Tensor other) -> Tensor", "aten::linalg_matmul(Tensor self, Tensor other) -> Tensor",
        "aten::mm(Tensor self, Tensor mat2) -> Tensor", "aten::bmm(Tensor self, Tensor mat2) -> Tensor",
        "aten::mv(Tensor self, Tensor vec) -> Tensor", "aten::dot(Tensor self, Tensor tensor) -> Tensor",
        "aten::vdot(Tensor self, Tensor other) -> Tensor"}) {
    pack.op(schema).rule(since(9), matmul);
  }
  pack.op("aten::mm.dtype(Tensor self, Tensor mat2, ScalarType out_dtype) -> Tensor").rule(since(9), product_in);
  pack.op("aten::bmm.dtype(Tensor self, Tensor mat2, ScalarType out_dtype) -> Tensor").rule(since(9), product_in);
  pack.op("aten::_int_mm(Tensor self, Tensor mat2) -> Tensor").rule(since(9), [](Context& cx, Value a, Value b) {
    return product_in(cx, a, b, i32);
  });
  pack.op("aten::linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor").rule(since(9), linear_layer);

  pack.op("aten::addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor")
      .rule(since(9), addmm_by_gemm)
      .rule(since(9), add_product);
  pack.op("aten::addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor")
      .rule(since(9), add_product);
  pack.op("aten::baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor")
      .rule(since(9), add_product);
  pack.op("aten::addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> Tensor")
      .rule(since(9), addbmm);
  pack.op("aten::addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor")
      .promotes("self vec1 vec2")
      .rule(since(9), addr);

  pack.op("aten::outer(Tensor self, Tensor vec2) -> Tensor").rule(since(9), outer);
  pack.op("aten::ger(Tensor self, Tensor vec2) -> Tensor").rule(since(9), outer);
  pack.op("aten::inner(Tensor self, Tensor other) -> Tensor").rule(since(9), inner);
  pack.op("aten::bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor")
      .rule(since(9), bilinear);
  pack.op("aten::_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, "
          "int[] sumdim, int unroll_dim=1) -> Tensor")
      .rule(since(9), trilinear);
  pack.op("aten::_grouped_mm(Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, "
          "ScalarType? out_dtype=None) -> Tensor")
      .rule(since(9), grouped_mm);
}

}  // namespace opweave::opset9::matmul_rules
