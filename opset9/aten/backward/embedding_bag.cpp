// The gradients of embedding_bag. What its kernel saves depends on the path that it took, so the bags are found again.
#include "opset9/formulas/bags.hpp"
#include "plugins/common/layers.hpp"

namespace opweave::opset9::embedding_bag_gradients {
namespace {

using namespace bag_formulas;

Value bags_of(Context& cx, Value g, Value indices, Value offsets, std::int64_t padding_index) {
  if (indices.rank() != 1) decline("needs a vector of indices");
  return bag_numbers(cx, indices, offsets, g.size(0),
                     padding_index < 0 ? std::nullopt : std::optional<SymInt>(padding_index));
}

Value of_table(Context& cx, Value gradient, Value indices, Value offsets, const Arg& /*offset2bag*/,
               const Arg& /*bag_size*/, Value rows_of_maxima, SymInt rows, bool by_frequency, std::int64_t mode,
               bool sparse, std::optional<Value> sample_weights, std::int64_t padding_index) {
  if (sparse || by_frequency) decline("does not take sparse=True or scale_grad_by_freq=True");
  const Value g = widened(cx, gradient);
  const Value bags = bags_of(cx, g, indices, offsets, padding_index);
  const auto counts = [&] {
    const Value all = sum_at(cx, weave::full(cx, bags.shape(), 1, g.dtype()), 0, bags, g.size(0) + 1);
    return weave::unsqueeze(cx, weave::slice(cx, all, 0, 0, g.size(0)), {1});
  };
  Value sums;
  if (mode == largest) {
    sums = weave::scatter_elements(cx, weave::full(cx, {rows, g.size(1)}, 0, g.dtype()), 0,
                                   cx.cast(rows_of_maxima, i64), where(counts() > 0, g, 0), "add");
  } else {
    Value terms = pick(cx, with_last_row(cx, mode == mean ? g / counts() : g, 0), 0, bags);
    if (sample_weights) terms = terms * weave::unsqueeze(cx, widened(cx, *sample_weights), {1});
    sums = sum_at(cx, terms, 0, cx.cast(indices, i64), rows);
  }
  return cx.cast(sums, gradient.dtype());
}

Value of_sample_weights(Context& cx, Value g, Value table, Value indices, Value offsets, const Arg& /*offset2bag*/,
                        std::int64_t /*mode*/, std::int64_t padding_index) {
  const Value bags = bags_of(cx, g, indices, offsets, padding_index);
  const Value terms =
      pick(cx, with_last_row(cx, widened(cx, g), 0), 0, bags) * widened(cx, pick(cx, table, 0, indices));
  return cx.cast(where(bags < g.size(0), sum_over(cx, terms, {1}), 0), g.dtype());
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::_embedding_bag_backward(Tensor grad, Tensor indices, Tensor offsets, Tensor offset2bag, "
          "Tensor bag_size, Tensor maximum_indices, SymInt num_weights, bool scale_grad_by_freq, int mode, "
          "bool sparse, Tensor? per_sample_weights, int padding_idx=-1) -> Tensor")
      .rule(since(9), of_table);
  pack.op("aten::_embedding_bag_per_sample_weights_backward(Tensor grad, Tensor weight, Tensor indices, "
          "Tensor offsets, Tensor offset2bag, int mode, int padding_idx=-1) -> Tensor")
      .rule(since(9), of_sample_weights);
}

}  // namespace opweave::opset9::embedding_bag_gradients
