// A product that broadcasts both ways and is then summed, which is a matrix product that needs far less memory.
#include "opset9/formulas/einsum.hpp"
#include "plugins/common/producer.hpp"

namespace opweave::opset9::contraction_patterns {
namespace {

using namespace einsum_formulas;

Arg match_sum_of_products(Context& cx, const Arg& x, const Arg& dims, const Arg& keepdim, const Arg& dtype) {
  const common::Producer product(cx, x);
  if (product.op != "aten::mul.Tensor" || !dtype.is_none() || !dims.is_container()) return {};
  const Args& factors = product.args;
  if (factors[0].kind() != OPW_SOURCE || factors[1].kind() != OPW_SOURCE) return {};
  return Arg::tuple({"weave::sum_of_products", Args{factors[0], factors[1], dims, keepdim}});
}

Value sum_of_products(Context& cx, Value a, Value b, const Ints& dims, bool keepdim) {
  if (a.dtype() != b.dtype() || !is_floating(a.dtype())) decline("needs floats of one dtype");
  const std::int64_t rank = std::max(a.rank(), b.rank());
  a = with_rank(cx, a, rank);
  b = with_rank(cx, b, rank);
  const Labels axes = count_up(0, rank);
  const Labels summed = sorted_axes(a, dims);
  const Labels kept = filter(axes, summed, false);
  const auto any_spans = [&](const Labels& among, bool in_a, bool in_b) {
    return std::ranges::any_of(
        among, [&](std::int64_t axis) { return a.size(axis).is(1) != in_a && b.size(axis).is(1) != in_b; });
  };
  if (!any_spans(kept, true, false) || !any_spans(kept, false, true) || !any_spans(summed, true, true))
    decline("the product is no matrix product");
  // Summing one factor first would lose the NaN of infinity times 0.
  if (any_spans(summed, true, false) || any_spans(summed, false, true)) decline("a summed axis is broadcast");
  const Value result = multiply(cx, {a, axes}, {b, axes}, kept, by_matmul);
  return keepdim ? weave::unsqueeze(cx, result, summed) : result;
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::sum_of_products(Tensor a, Tensor b, int[] dims, bool keepdim) -> Tensor")
      .rule(since(9), sum_of_products);
  pack.pattern("aten::sum.dim_IntList", match_sum_of_products);
}

}  // namespace opweave::opset9::contraction_patterns
