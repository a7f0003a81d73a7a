// Bags of embeddings, and the cap on their norms.
#include "opset9/formulas/bags.hpp"
#include "opset9/formulas/saved.hpp"
#include "plugins/common/layers.hpp"
#include "plugins/common/loops.hpp"

namespace opweave::opset9::embedding_bag_rules {
namespace {

using namespace bag_formulas;

// Cuts the bags into pieces of their mean length, and at least one each. That makes at most twice as many pieces as
// bags, however long the longest is.
struct Pieces {
  Value first;    ///< [bags]: each bag's first piece
  Value members;  ///< [length, pieces]: places in the list of indices; those not in use are just past its end
  Value later;    ///< [pieces]: how many of the same bag follow

  Pieces(Context& cx, Value starts, Value ends, SymInt total) {
    const SymInt length = max(ceil_div(total, max(starts.size(0), 1)), 1);
    const Value counts = at_least(cx, ends - starts - 1, 0) / length + 1;
    first = cx.call("aten::cumsum", {counts, 0}) - counts;
    const SymInt count = max(cx.to_size(sum_over(cx, counts, {0})), 0);
    const Value marks = put_slices(cx, weave::full(cx, {count}, 0, i64), 0, first, cx.tensor(1));
    const Value bag = cx.call("aten::cumsum", {marks, 0}) - 1;
    const auto of_bag = [&](Value x) { return pick(cx, x, 0, bag); };
    const Value number = weave::iota(cx, count) - of_bag(first);
    const Value places = of_bag(starts) + number * length + iota_column(cx, length);
    members = where(places < of_bag(ends), places, total);
    later = of_bag(counts) - 1 - number;
  }

  // Reduces each piece, and then joins the pieces of a bag in rounds that double their reach. `list` has the table's
  // row for each place, and `factors` its weight.
  [[nodiscard]] Value pool(Context& cx, Value table, Value list, Value factors, bool maxima) const {
    constexpr int copies = 4;  // of a chunk's rows, on their way
    const double neutral = maxima ? -infinity : 0;
    const auto of_chunk = [&](const Rows& chunk) {
      const Value own = chunk(members, 1);
      const Value places = weave::reshape(cx, own, {own.numel()});
      const Value in_use = nonzero_positions(cx, places < list.size(0));
      const Value used = pick(cx, places, 0, in_use);
      Value rows = widened(cx, pick(cx, table, 0, pick(cx, list, 0, used)));
      if (factors) rows = rows * weave::unsqueeze(cx, pick(cx, factors, 0, used), {1});
      const Value slots =
          put_slices(cx, weave::full(cx, places.shape(), used.size(0), i64), 0, in_use, weave::iota(cx, used.size(0)));
      const Value gathered = pick(cx, with_last_row(cx, rows, neutral), 0, weave::reshape(cx, slots, own.shape()));
      return weave::reduce(cx, maxima ? "ReduceMax" : "ReduceSum", gathered, {0}, false);
    };
    const Sizes shape{members.size(1), table.size(1)};
    const Value pooled =
        with_last_row(cx, in_chunks(cx, shape, 0, members.size(0) * table.size(1) * copies, of_chunk), neutral);
    const Value reachable = with_last_row(cx, later, 0);
    const Value farthest = weave::reduce(cx, "ReduceMax", reachable, {0}, false);
    const Values start{pooled, cx.tensor(1, i64)};
    const Values all = loop_up_to(cx, cx.to_size(farthest), start, [&](Value, const Values& state) {
      const Value reach = state[1];
      const Value partners = where(reachable < reach, later.size(0), weave::iota(cx, reachable.size(0)) + reach);
      const Value both = cx.op(maxima ? "Max" : "Add", {state[0], pick(cx, state[0], 0, partners)});
      return NextState{{both, reach * 2}, reach * 2 <= farthest};
    });
    return pick(cx, all[0], 0, first);
  }
};

// [bags, width]: the table's row that each maximum comes from, the first in the bag if several hold it.
Value rows_of_maxima(Context& cx, Value table, Value list, Value bags, Value maxima) {
  const Value all = with_last_row(cx, maxima, 0);
  const Value holds = equal(widened(cx, pick(cx, table, 0, list)), pick(cx, all, 0, bags));
  const Value none = weave::full(cx, all.shape(), list.size(0), i64);
  const Value first = put_slices(cx, none, 0, bags, where(holds, iota_column(cx, list.size(0)), list.size(0)), "min");
  return pick(cx, with_last_row(cx, cx.cast(list, i64), 0), 0, weave::slice(cx, first, 0, 0, maxima.size(0)));
}

// An empty bag gives zeros in every mode.
Arg embedding_bag(Context& cx, Value weight, Value indices, Value offsets, bool /*scale_grad_by_freq*/,
                  std::int64_t mode, bool /*sparse*/, std::optional<Value> sample_weights, bool include_last_offset,
                  std::optional<std::int64_t> padding_index) {
  const auto padding = padding_index ? std::optional(wrap_position(*padding_index, weight.size(0))) : std::nullopt;
  const SymInt total = indices.numel();
  const Value list = weave::reshape(cx, indices, {total});
  const Value bounds = include_last_offset ? cx.cast(offsets, i64) : with_last_row(cx, cx.cast(offsets, i64), total);
  const Value starts = weave::slice(cx, bounds, 0, 0, -1);
  const Value ends = cx.assume_shape(weave::slice(cx, bounds, 0, 1, weave::to_end), starts.shape());
  Pieces pieces(cx, starts, ends, total);
  Value counts = ends - starts;
  if (padding) {
    const Value counted = ~equal(list, *padding);
    const Value places = with_last_row(cx, where(counted, weave::iota(cx, total), total), total);
    pieces.members = pick(cx, places, 0, pieces.members);
    const Value before = weave::pad(cx, cx.call("aten::cumsum", {counted, 0}), {1}, {0});
    counts = pick(cx, before, 0, ends) - pick(cx, before, 0, starts);
  }
  const Value factors = sample_weights ? widened(cx, weave::reshape(cx, *sample_weights, {total})) : Value();
  Value pooled = pieces.pool(cx, weight, list, factors, mode == largest);
  counts = weave::unsqueeze(cx, cx.cast(counts, pooled.dtype()), {1});
  if (mode == largest) pooled = where(counts > 0, pooled, 0);
  if (mode == mean) pooled = pooled / at_least(cx, counts, 1);

  const std::initializer_list<std::string_view> backward{"aten::_embedding_bag_backward",
                                                         "aten::_embedding_bag_per_sample_weights_backward"};
  const auto chosen_rows = [&] {
    if (mode != largest || !cx.uses_result(3)) return unread_result(cx, 3, backward, starts.size(0));
    require_only_saved(cx, 3, backward);
    const Value bags = bag_numbers(cx, list, offsets, starts.size(0), padding);
    return cx.cast(rows_of_maxima(cx, weight, list, bags, pooled), promote(indices.dtype(), offsets.dtype()));
  };
  return Arg::tuple({cx.cast(pooled, weight.dtype()), unread_result(cx, 1, backward, total),
                     unread_result(cx, 2, backward, starts.size(0)), chosen_rows()});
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
  decline_if_used(cx, 1, 4);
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
  // Each row of `indices` is a bag, and none is empty. Only the first result has a value.
  pack.op("weave::embedding_bag_of_rows(Tensor weight, Tensor indices, int mode" + results)
      .rule(since(9), embedding_bag_of_rows);
  pack.op("aten::embedding_renorm(Tensor self, Tensor indices, float max_norm, float norm_type) -> Tensor")
      .computes_in_float32()
      .rule(since(9), embedding_renorm);
}

}  // namespace opweave::opset9::embedding_bag_rules
