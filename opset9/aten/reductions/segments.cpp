// Reductions over consecutive runs of an axis.
#include <cmath>

#include "plugins/common/reduction.hpp"

namespace opweave::opset9::segments_rules {
namespace {

using namespace common;

struct SegmentReduction {
  std::string_view name;
  std::string_view scatter;
  double neutral;
};

const SegmentReduction& segment_reduction(std::string_view name) {
  static constexpr std::array<SegmentReduction, 7> known{{{"sum", "add", 0},
                                                          {"mean", "add", 0},
                                                          {"prod", "mul", 1},
                                                          {"max", "max", -infinity},
                                                          {"amax", "max", -infinity},
                                                          {"min", "min", infinity},
                                                          {"amin", "min", infinity}}};
  const auto* found = std::ranges::find(known, name, &SegmentReduction::name);
  if (found == known.end()) decline("knows no reduction called " + std::string(name));
  return *found;
}

Value segment_reduce(Context& cx, Value data, std::string_view name, std::optional<Value> lengths, const Arg& indices,
                     std::optional<Value> offsets, std::int64_t dim, bool /*unsafe*/, const Scalar& initial) {
  if (!indices.is_none() || (!lengths && !offsets)) decline("needs lengths or offsets");
  const SegmentReduction& reduction = segment_reduction(name);
  const std::int64_t axis = data.axis(dim);
  const Value bounds = offsets ? cx.cast(*offsets, i64)
                               : weave::concat(cx,
                                               {weave::full(cx, shape_with(*lengths, axis, {1}), 0, i64),
                                                cx.call("aten::cumsum", {*lengths, axis})},
                                               axis);
  const SymInt count = bounds.size(axis) - 1;
  const auto across_rest = [&](Value x) {
    const Ints axes = every_axis(data);
    return weave::unsqueeze(cx, x, {axes.begin() + axis + 1, axes.end()});
  };

  // Two more segments catch what lies before the first bound and after the last.
  const Value places = weave::expand(cx, weave::iota(cx, data.size(axis)), shape_with(bounds, axis, {data.size(axis)}));
  const Value segments = cx.call("aten::searchsorted.Tensor", {bounds, places}, {{"right", true}});
  const Value targets = weave::expand(cx, across_rest(segments), data.shape());
  const auto collect = [&](Value x, const Scalar& start, std::string_view how) {
    const Value all = weave::full(cx, shape_with(data, axis, {count + 2}), start, x.dtype());
    return weave::slice(cx, weave::scatter_elements(cx, all, axis, targets, x, how), axis, 1, count + 1);
  };
  const Value result = collect(data, initial.is_none() ? reduction.neutral : initial, reduction.scatter);
  if (std::isinf(reduction.neutral)) {
    return where(collect(cx.cast(cx.op("IsNaN", {data}), f32), 0, "add") > 0, not_a_number, result);
  }
  if (name != "mean") return result;
  const Value sizes = across_rest(cx.cast(cx.call("aten::diff", {bounds, 1, axis}), data.dtype()));
  return result / (initial.is_none() ? sizes : where(sizes > 0, sizes, 1));
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::segment_reduce(Tensor data, str reduce, *, Tensor? lengths=None, Tensor? indices=None, "
          "Tensor? offsets=None, int axis=0, bool unsafe=False, Scalar? initial=None) -> Tensor")
      .computes_in_float32()
      .rule(since(9), segment_reduce);
}

}  // namespace opweave::opset9::segments_rules
