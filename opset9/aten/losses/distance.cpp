// Distances and similarities between vectors.
#include "plugins/common/layers.hpp"
#include "plugins/common/loops.hpp"

namespace opweave::opset9::distance_rules {
namespace {

using namespace common;

// |a|^2 + |b|^2 - 2ab needs far less memory than all the differences, and is less exact near zero.
Value euclidean_by_matmul(Context& cx, Value a, Value b) {
  const auto squares = [&](Value x) { return sum_over(cx, x * x, {-1}, true); };
  const Value squared = matmul(cx, a * -2, swap_last_axes(cx, b)) + squares(a) + swap_last_axes(cx, squares(b));
  return cx.op("Sqrt", {at_least(cx, squared, 0)});
}

// `compute_mode` asks for the matrix product: 1 always, 2 never, otherwise for many rows.
Value cdist(Context& cx, Value a, Value b, double order, std::optional<std::int64_t> compute_mode) {
  constexpr int few_rows = 25;
  const Sizes batch = common::broadcast(sizes_before(a, -2), sizes_before(b, -2));
  const Sizes shape = joined(batch, {a.size(-2), b.size(-2)});
  const auto by_matmul = [&] { return euclidean_by_matmul(cx, a, b); };
  const auto by_differences = [&] {
    return in_chunks(cx, shape, -2, product(batch) * b.size(-2) * b.size(-1), [&](const Rows& rows) {
      return vector_norm(cx, weave::unsqueeze(cx, rows(a, -2), {-2}) - weave::unsqueeze(cx, b, {-3}), order, {-1});
    });
  };
  if (order != 2 || compute_mode == 2) return by_differences();
  for (const Value& x : {a, b}) cx.compares(x.size(-2), ">", few_rows);
  const SymInt most_rows = max(a.size(-2), b.size(-2));
  if (compute_mode == 1 || most_rows.lowest() > few_rows) return by_matmul();
  if (most_rows.highest() <= few_rows) return by_differences();
  const auto as_pytorch = [&] {
    return choose(cx, cx.tensor(most_rows, i64) > few_rows, shape, by_matmul, [&] {
      return vector_norm(cx, weave::unsqueeze(cx, a, {-2}) - weave::unsqueeze(cx, b, {-3}), order, {-1});
    });
  };
  return cx.either(as_pytorch, by_differences);
}

// Each row against each later one.
Value pdist(Context& cx, Value x, double order) {
  const SymInt rows = x.size(0);
  Value pairs = cx.op("NonZero", {iota_column(cx, rows) < weave::iota(cx, rows)});
  pairs = cx.assume_shape(pairs, {2, rows * (rows - 1) / 2});
  return in_chunks(cx, {pairs.size(1)}, 0, x.size(1) * 4, [&](const Rows& chunk) {
    const auto side = [&](int which) { return pick(cx, x, 0, pick(cx, chunk(pairs, 1), 0, cx.tensor(which))); };
    return vector_norm(cx, side(0) - side(1), order, {1});
  });
}

Value pairwise_distance(Context& cx, Value a, Value b, double order, double eps, bool keepdim) {
  return vector_norm(cx, a - b + eps, order, {-1}, keepdim);
}

Value cosine_similarity(Context& cx, Value a, Value b, std::int64_t dim, double eps) {
  const Sizes shape = common::broadcast(a.shape(), b.shape());  // norms are those of the broadcast vectors
  const auto unit = [&](Value x) {
    x = weave::expand(cx, x, shape);
    return x / at_least(cx, vector_norm(cx, x, 2, {dim}, true), eps);
  };
  return cx.call("aten::sum.dim_IntList", {unit(a) * unit(b), Ints{dim}});
}

}  // namespace

void add_to(Pack& pack) {
  for (const char* schema : {"aten::cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None) -> Tensor",
                             "aten::_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor"}) {
    pack.op(schema).computes_in_float32().rule(since(9), cdist);
  }
  pack.op("aten::_euclidean_dist(Tensor x1, Tensor x2) -> Tensor")
      .computes_in_float32()
      .rule(since(9), euclidean_by_matmul);
  pack.op("aten::pdist(Tensor self, float p=2.) -> Tensor").computes_in_float32().rule(since(9), pdist);
  pack.op("aten::_pdist_forward(Tensor self, float p=2.) -> Tensor").computes_in_float32().rule(since(9), pdist);
  pack.op("aten::pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=9.9999999999999995e-07, "
          "bool keepdim=False) -> Tensor")
      .promotes_to_float("x1 x2")
      .computes_in_float32()
      .rule(since(9), pairwise_distance);
  pack.op("aten::cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor")
      .promotes("x1 x2")
      .computes_in_float32()
      .rule(since(9), cosine_similarity);
}

}  // namespace opweave::opset9::distance_rules
