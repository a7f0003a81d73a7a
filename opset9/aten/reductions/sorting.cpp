// Sorting, and the statistics that are read off a sorted axis. Every sort is stable, and NaN is above all numbers.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::sorting_rules {
namespace {

using namespace common;

/// Values, and where they came from.
using Ranked = std::pair<Value, Value>;

/// TopK gives NaN no place. Halving frees the largest float for infinity, and infinity for NaN; it merges only
/// neighbouring subnormal numbers.
Value sort_key(Context& cx, Value x) {
  const Value wide = at_least_float32(x);
  const double largest = common::format_of(wide.dtype()).largest();
  return where(cx.op("IsNaN", {wide}), infinity, cx.op("Min", {wide * 0.5, largest}));
}

Ranked top(Context& cx, Value x, SymInt k, std::int64_t dim, bool largest) {
  if (x.rank() == 0) return {x, cx.tensor(0, i64)};
  if (!is_floating(x.dtype())) return weave::top_k(cx, x, k, dim, largest);
  const Value indices = weave::top_k(cx, sort_key(cx, x), k, dim, largest).second;
  return {weave::gather_elements(cx, x, dim, indices), indices};
}

Ranked sort(Context& cx, Value x, std::int64_t dim, bool descending) {
  return top(cx, x, x.size(dim), dim, descending);
}

/// A sort that need not be stable. Any order of ties is right, so ours will do, unless the order is nothing but ties:
/// PyTorch's indices for a long run of bools are an accident of its algorithm, which a comparison would show.
Ranked requested_sort(Context& cx, Value x, std::optional<bool> stable, std::int64_t dim, bool descending,
                      std::size_t indices) {
  constexpr std::int64_t always_stable = 16;
  if (x.dtype() == boolean && !stable.value_or(false) && cx.uses_result(indices) &&
      x.size(dim).highest() > always_stable) {
    decline("PyTorch orders equal bools arbitrarily, which cannot be matched; pass stable=True");
  }
  return sort(cx, x, dim, descending);
}

/// The entry at one place of each row; `place` has size 1 along `dim`.
Ranked pick(Context& cx, const Ranked& ranked, std::int64_t dim, Value place, bool keepdim) {
  const auto entry = [&](Value x) {
    const Value found = weave::gather_elements(cx, x, dim, weave::expand(cx, place, shape_with(x, dim, {1})));
    return keepdim ? found : weave::squeeze(cx, found, {dim});
  };
  return {entry(ranked.first), entry(ranked.second)};
}

Ranked kthvalue(Context& cx, Value x, SymInt k, std::int64_t dim, bool keepdim) {
  const Ranked smallest = top(cx, x, k, dim, false);
  return x.rank() == 0 ? smallest : pick(cx, smallest, dim, cx.tensor(k - 1, i64), keepdim);
}

Value count_numbers(Context& cx, Value x, std::int64_t dim) {
  return count_over(cx, ~cx.op("IsNaN", {x}), {dim}, true);
}

/// The lower of two middle elements. A NaN that is not skipped is the result.
template <bool SkipsNaN>
Ranked median(Context& cx, Value x, std::int64_t dim, bool keepdim) {
  const Ranked sorted = sort(cx, x, dim, false);
  if (x.rank() == 0) return sorted;
  Value place = cx.tensor((x.size(dim) - 1) / 2, i64);
  if (is_floating(x.dtype())) {
    const Value numbers = count_numbers(cx, x, dim);
    place = SkipsNaN ? where(numbers > 0, (numbers - 1) / 2, place) : where(numbers < x.size(dim), numbers, place);
  }
  return pick(cx, sorted, dim, place, keepdim);
}

template <bool SkipsNaN>
Value median_of_all(Context& cx, Value x) {
  Value all = as_vector(cx, x);
  if (is_floating(x.dtype()) && x.numel().lowest() < 1) {  // the median of nothing is NaN
    all = weave::concat(cx, {all, weave::full(cx, {1 - min(x.numel(), 1)}, not_a_number, x.dtype())}, 0);
  }
  return median<SkipsNaN>(cx, all, 0, false).first;
}

/// The smallest of the most frequent values, and its last place.
Ranked mode(Context& cx, Value x, std::int64_t dim, bool keepdim) {
  const Ranked sorted = sort(cx, x, dim, false);
  if (x.rank() == 0) return sorted;
  const Value places = places_along(cx, x, dim);
  const Value repeats = equal(sorted.first, cx.call("aten::roll", {sorted.first, Ints{1}, Ints{dim}}));
  const Value run_starts = cx.call<Ranked>("aten::cummax", {where(repeats, 0, places), dim}).first;
  return pick(cx, sorted, dim, place_of_extreme(cx, places - run_starts, dim, true, true), keepdim);
}

/// Reads the last axis at places that may lie between two elements.
Value interpolate(Context& cx, Value sorted, Value places, std::string_view how) {
  const auto at = [&](const char* rounding) {
    return weave::gather_elements(cx, sorted, -1, cx.cast(cx.op(rounding, {places}), i64));
  };
  if (how == "lower") return at("Floor");
  if (how == "higher") return at("Ceil");
  if (how == "nearest") return at("Round");
  const Value share = how == "midpoint" ? cx.tensor(0.5, sorted.dtype()) : places - cx.op("Floor", {places});
  return cx.call("aten::lerp.Tensor", {at("Floor"), at("Ceil"), share});
}

template <bool SkipsNaN>
Value quantile(Context& cx, Value x, const Arg& fractions, std::optional<std::int64_t> dim, bool keepdim,
               std::string_view how) {
  const Value q = cx.tensor(fractions, x.dtype());
  const Ints axes = reduced_axes(x, dim ? Dims(Ints{*dim}) : Dims());
  const Value rows = axes.size() == 1 ? weave::move_axis(cx, x, axes[0], -1) : as_vector(cx, x);
  const Value numbers = cx.cast(count_numbers(cx, rows, -1), x.dtype());
  const Value last = cx.tensor(rows.size(-1) - 1, x.dtype());
  const Value wanted = as_vector(cx, q);
  const Value places = SkipsNaN ? wanted * cx.op("Relu", {numbers - 1}) : where(numbers > last, wanted * last, last);
  Value result = weave::move_axis(cx, interpolate(cx, sort(cx, rows, -1, false).first, places, how), -1, 0);
  if (keepdim) {
    Ints shifted = axes;
    for (std::int64_t& axis : shifted) axis = x.axis(axis) + 1;
    result = weave::unsqueeze(cx, result, shifted);
  }
  return q.rank() == 0 ? weave::squeeze(cx, result, {0}) : result;
}

template <bool SkipsNaN>
void add_order_statistics(Pack& pack, const std::string& median_op, const std::string& quantile_op) {
  pack.op(median_op + "(Tensor self) -> Tensor").rule(since(9), median_of_all<SkipsNaN>);
  pack.op(median_op + ".dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)")
      .rule(since(9), median<SkipsNaN>);
  for (const char* signature : {"(Tensor self, Tensor q", ".scalar(Tensor self, float q"}) {
    pack.op(quantile_op + signature + ", int? dim=None, bool keepdim=False, *, str interpolation=\"linear\") -> Tensor")
        .rule(since(9), quantile<SkipsNaN>);
  }
}

}  // namespace

void add_to(Pack& pack) {
  const std::string ranked = " -> (Tensor values, Tensor indices)";
  pack.op("aten::topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True)" + ranked)
      .rule(since(9), [](Context& cx, Value x, SymInt k, std::int64_t dim, bool largest, bool /*sorted*/) {
        return top(cx, x, k, dim, largest);
      });
  pack.op("aten::sort(Tensor self, int dim=-1, bool descending=False)" + ranked)
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool descending) {
        return requested_sort(cx, x, false, dim, descending, 1);
      });
  pack.op("aten::sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False)" + ranked)
      .rule(since(9), [](Context& cx, Value x, std::optional<bool> stable, std::int64_t dim, bool descending) {
        return requested_sort(cx, x, stable, dim, descending, 1);
      });
  pack.op("aten::argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool descending) {
        return requested_sort(cx, x, false, dim, descending, 0).second;
      });
  pack.op("aten::argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, bool stable, std::int64_t dim, bool descending) {
        return requested_sort(cx, x, stable, dim, descending, 0).second;
      });
  pack.op("aten::msort(Tensor self) -> Tensor").rule(since(9), [](Context& cx, Value x) {
    return sort(cx, x, 0, false).first;
  });
  pack.op("aten::kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False)" + ranked).rule(since(9), kthvalue);
  pack.op("aten::mode(Tensor self, int dim=-1, bool keepdim=False)" + ranked).rule(since(9), mode);
  add_order_statistics<false>(pack, "aten::median", "aten::quantile");
  add_order_statistics<true>(pack, "aten::nanmedian", "aten::nanquantile");
}

}  // namespace opweave::opset9::sorting_rules
