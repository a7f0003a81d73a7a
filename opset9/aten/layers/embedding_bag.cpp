// Bags of embeddings, and the cap on their norms.
#include "plugins/common/layers.hpp"

namespace opweave::opset9::embedding_bag_rules {
namespace {

using namespace common;

enum Mode : std::uint8_t { sum, mean, largest };

// The bags as the rows of a table that is as wide as the longest.
struct Bags {
  Value slots;   ///< [bags, width]: places in the list of indices; those not in use are just past its end
  Value in_use;  ///< [bags, width]
};

Bags bags_of(Context& cx, Value offsets, SymInt total, bool ends_with_total) {
  const Value bounds = ends_with_total ? offsets : weave::concat(cx, {offsets, cx.ints(total)}, 0);
  const Value starts = weave::unsqueeze(cx, weave::slice(cx, bounds, 0, 0, -1), {1});
  const Value ends = weave::unsqueeze(cx, weave::slice(cx, bounds, 0, 1, weave::to_end), {1});
  const SymInt longest = cx.to_size(weave::reduce(cx, "ReduceMax", ends - starts, {0, 1}, false));
  const Value slots = starts + weave::iota(cx, max(longest, 1));
  return {where(slots < ends, slots, total), slots < ends};
}

Value in_slots(Context& cx, Value list, const Bags& bags) {
  return pick(cx, weave::concat(cx, {list, weave::full(cx, {1}, 0, list.dtype())}, 0), 0, bags.slots);
}

// An empty bag gives zeros in every mode.
Value pool_bags(Context& cx, Value rows, Value in_use, std::int64_t mode) {
  in_use = weave::unsqueeze(cx, in_use, {2});
  const Value counts = sum_over(cx, cx.cast(in_use, rows.dtype()), {1});
  if (mode == largest)
    return where(counts > 0, weave::reduce(cx, "ReduceMax", where(in_use, rows, -infinity), {1}, false), 0);
  const Value sums = sum_over(cx, where(in_use, rows, 0), {1});
  return mode == mean ? sums / at_least(cx, counts, 1) : sums;
}

Arg embedding_bag(Context& cx, Value weight, Value indices, Value offsets, bool /*scale_grad_by_freq*/,
                  std::int64_t mode, bool /*sparse*/, std::optional<Value> sample_weights, bool include_last_offset,
                  std::optional<std::int64_t> padding_index) {
  decline_if_used(cx, 1, 4);
  const auto flat = [&](Value list) { return weave::reshape(cx, list, {indices.numel()}); };
  Bags bags = bags_of(cx, cx.cast(offsets, i64), indices.numel(), include_last_offset);
  const Value members = in_slots(cx, flat(indices), bags);
  if (padding_index) {
    bags.in_use = bags.in_use & ~equal(members, *padding_index < 0 ? weight.size(0) + *padding_index : *padding_index);
  }
  Value rows = widened(cx, pick(cx, weight, 0, members));
  if (sample_weights) rows = rows * weave::unsqueeze(cx, widened(cx, in_slots(cx, flat(*sample_weights), bags)), {2});
  return padded_results({cx.cast(pool_bags(cx, rows, bags.in_use, mode), weight.dtype())}, 4);
}

// In these forms a negative padding index means none, or there is no such argument.
Arg embedding_bag_kernel(Context& cx, const AllArguments& arguments) {
  const Args& args = arguments.items;
  const std::int64_t padding_index = args.size() > 8 ? args[8].as<std::int64_t>() : -1;
  return embedding_bag(cx, args[0].as<Value>(), args[1].as<Value>(), args[2].as<Value>(), false,
                       args[4].as<std::int64_t>(), false, args[6].as<std::optional<Value>>(), args[7].as<bool>(),
                       padding_index < 0 ? std::nullopt : std::optional(padding_index));
}

Arg embedding_bag_of_rows(Context& cx, Value weight, Value indices, std::int64_t mode) {
  constexpr std::array reductions{"ReduceSum", "ReduceMean", "ReduceMax"};
  return padded_results({weave::reduce(cx, reductions.at(mode), pick(cx, weight, 0, indices), {1}, false)}, 4);
}

Value embedding_renorm(Context& cx, Value weight, Value indices, double max_norm, double order) {
  constexpr double margin = 1e-7;
  const Value used = weave::wrap_indices(cx, weave::reshape(cx, indices, {indices.numel()}), weight.size(0));
  const Value rows = pick(cx, weight, 0, used);
  const Value norms = vector_norm(cx, rows, order, {1}, true);
  const Value capped = where(norms > max_norm, rows * (max_norm / (norms + margin)), rows);
  return weave::scatter_nd(cx, weight, weave::unsqueeze(cx, used, {1}), capped);
}

}  // namespace

void add_to(Pack& pack) {
  const std::string results = ") -> (Tensor, Tensor, Tensor, Tensor)";
  const std::string with_defaults =
      "(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
      "Tensor? per_sample_weights=None, bool include_last_offset=False";
  pack.op("aten::embedding_bag.padding_idx(Tensor weight, Tensor indices, Tensor offsets, bool scale_grad_by_freq, "
          "int mode, bool sparse, Tensor? per_sample_weights, bool include_last_offset, int? padding_idx" +
          results)
      .rule(since(9), embedding_bag);
  pack.op("aten::embedding_bag" + with_defaults + results).rule(since(9), embedding_bag_kernel);
  for (const char* name : {"aten::_embedding_bag", "aten::_embedding_bag_forward_only"}) {
    pack.op(name + with_defaults + ", int padding_idx=-1" + results).rule(since(9), embedding_bag_kernel);
  }
  // Each row of `indices` is a bag, and none is empty. As in the operators above, only the first result has a value.
  pack.op("weave::embedding_bag_of_rows(Tensor weight, Tensor indices, int mode" + results)
      .rule(since(9), embedding_bag_of_rows);
  pack.op("aten::embedding_renorm(Tensor self, Tensor indices, float max_norm, float norm_type) -> Tensor")
      .computes_in_float32()
      .rule(since(9), embedding_renorm);
}

}  // namespace opweave::opset9::embedding_bag_rules
