// Counting into bins.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::histogram_rules {
namespace {

using namespace common;

using Range = std::optional<Floats>;
using Weights = std::optional<Value>;

/// Adds each weight to its bin.
Value tally(Context& cx, Value bins, Value weights, SymInt count) {
  return weave::scatter_elements(cx, weave::full(cx, {count}, 0, weights.dtype()), 0, bins, weights, "add");
}

/// The same for the elements that are `inside`; the others go to a spare bin.
Value tally_inside(Context& cx, Value inside, Value bins, const Weights& weights, SymInt count, DType dtype) {
  const Value amounts = weights ? as_vector(cx, *weights) : weave::full(cx, inside.shape(), 1, dtype);
  return weave::slice(cx, tally(cx, where(inside, bins, count), amounts, count + 1), 0, 0, count);
}

Value bincount(Context& cx, Value input, Weights weights, SymInt least) {
  const Value x = cx.cast(input, i64);
  const Value largest = weave::reduce(cx, "ReduceMax", weave::concat(cx, {x, cx.ints(least - 1)}, 0), {0}, false);
  const Value amounts =
      weights ? cx.cast(*weights, weights->dtype() == f32 ? f32 : f64) : weave::full(cx, x.shape(), 1, i64);
  return tally(cx, x, amounts, cx.to_size(largest + 1));
}

/// The outer edges: those given, or else the extremes of `x`. Equal ones move `margin` apart each way.
std::pair<Value, Value> outer_edges(Context& cx, Value x, const Range& range, double margin) {
  const auto edge = [&](std::size_t side, const char* extreme) {
    if (range) return cx.tensor(range->at(side), x.dtype());
    if (x.numel().lowest() > 0) return cx.call(extreme, {x});
    // Without any data the range is from 0 to 1.
    return cx.call(extreme, {weave::concat(cx, {x, weave::full(cx, {1 - min(x.numel(), 1)}, side, x.dtype())}, 0)});
  };
  const Value low = edge(0, "aten::min");
  const Value high = edge(1, "aten::max");
  return {where(low < high, low, low - margin), where(low < high, high, high + margin)};
}

Value histc(Context& cx, Value input, std::int64_t count, double from, double to) {
  const Value x = as_vector(cx, input);
  const auto [low, high] = outer_edges(cx, x, from == to ? Range() : Floats{from, to}, 1);
  const Value bins = cx.cast((x - low) * count / (high - low), i64);
  return tally_inside(cx, (x >= low) & (x <= high), where(bins < count, bins, count - 1), {}, count, x.dtype());
}

// Histograms of points, which have one coordinate along the last axis for each axis of the result

Value coordinate(Context& cx, Value points, std::size_t index) {
  return as_vector(cx, pick(cx, points, -1, cx.tensor(index, i64)));
}

Values even_edges(Context& cx, Value points, const Ints& counts, const Range& range) {
  Values edges;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const Range own = range ? Range(Floats{range->at(2 * i), range->at((2 * i) + 1)}) : Range();
    const auto [low, high] = outer_edges(cx, coordinate(cx, points, i), own, 0.5);
    edges.push_back(cx.call("aten::linspace.Tensor_Tensor", {low, high, counts[i] + 1}, {{"dtype", points.dtype()}}));
  }
  return edges;
}

/// A bin holds its left edge, and the last one its right edge too.
Value histogram_by_edges(Context& cx, Value points, const Values& edges, const Weights& weights, bool density) {
  Value inside = cx.tensor(true, boolean);
  Value cells = cx.tensor(0, i64);
  Value volumes = cx.tensor(1, points.dtype());
  Sizes shape;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const Value x = coordinate(cx, points, i);
    const SymInt count = edges[i].size(0) - 1;
    const auto edge = [&](SymInt place) { return pick(cx, edges[i], 0, cx.tensor(place, i64)); };
    inside = inside & (x >= edge(0)) & (x <= edge(count));
    const Value inner_edges = weave::slice(cx, edges[i], 0, 1, count);
    cells = cells * count + cx.call("aten::bucketize.Tensor", {x, inner_edges}, {{"right", true}});
    volumes = weave::unsqueeze(cx, volumes, {-1}) * cx.call("aten::diff", {edges[i]});
    shape.push_back(count);
  }
  const Value counts = tally_inside(cx, inside, cells, weights, product(shape), points.dtype());
  const Value shaped = weave::reshape(cx, counts, shape);
  return density ? shaped / sum_over(cx, counts, {0}) / volumes : shaped;
}

/// `bins` is a count for all axes, a count for each, or the edges for each.
std::pair<Value, Values> histogramdd(Context& cx, Value points, const Arg& bins, const Range& range,
                                     const Weights& weights, bool density) {
  Values edges;
  if (!bins.is_container()) {
    edges = even_edges(cx, points, Ints(static_cast<std::size_t>(*points.size(-1)), bins.as<std::int64_t>()), range);
  } else {
    edges = bins[0].kind() == OPW_TENSOR ? bins.as<Values>() : even_edges(cx, points, bins.as<Ints>(), range);
  }
  return {histogram_by_edges(cx, points, edges, weights, density), edges};
}

std::pair<Value, Value> histogram(Context& cx, Value x, const Arg& bins, const Range& range, const Weights& weights,
                                  bool density) {
  const auto [counts, edges] =
      histogramdd(cx, weave::reshape(cx, x, {x.numel(), 1}), Args{bins}, range, weights, density);
  return {counts, edges[0]};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::bincount(Tensor self, Tensor? weights=None, SymInt minlength=0) -> Tensor").rule(since(9), bincount);
  pack.op("aten::histc(Tensor self, int bins=100, Scalar min=0, Scalar max=0) -> Tensor")
      .computes_in_float32()
      .rule(since(9), histc);

  const std::string weighted = "Tensor? weight=None, bool density=False) -> ";
  const std::string ranged = "float[]? range=None, " + weighted;
  pack.op("aten::histogram.bin_ct(Tensor self, int bins=100, *, " + ranged + "(Tensor hist, Tensor bin_edges)")
      .rule(since(9), histogram);
  pack.op("aten::histogram.bins_tensor(Tensor self, Tensor bins, *, " + weighted + "(Tensor hist, Tensor bin_edges)")
      .rule(since(9), [](Context& cx, Value x, Value edges, const Weights& weights, bool density) {
        return histogram(cx, x, edges, {}, weights, density);
      });
  for (const char* signature : {"(Tensor self, int[] bins, ", ".int_bins(Tensor self, int bins, ",
                                ".TensorList_bins(Tensor self, Tensor[] bins, "}) {
    pack.op("aten::histogramdd" + (signature + ranged) + "(Tensor hist, Tensor[] bin_edges)")
        .rule(since(9), histogramdd);
  }
  pack.op("aten::_histogramdd_bin_edges(Tensor self, int[] bins, *, " + ranged + "Tensor[]")
      .rule(since(9), [](Context& cx, Value points, const Ints& counts, const Range& range, const Weights&, bool) {
        return even_edges(cx, points, counts, range);
      });
  pack.op("aten::_histogramdd_from_bin_cts(Tensor self, int[] bins, *, " + ranged + "Tensor")
      .rule(since(9), [](Context& cx, Value points, const Arg& counts, const Range& range, const Weights& weights,
                         bool density) { return histogramdd(cx, points, counts, range, weights, density).first; });
  pack.op("aten::_histogramdd_from_bin_tensors(Tensor self, Tensor[] bins, *, " + weighted + "Tensor")
      .rule(since(9), histogram_by_edges);
}

}  // namespace opweave::opset9::histogram_rules
