// Finite differences, and integration by trapezoids.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::differences_rules {
namespace {

using namespace common;

Value all_but_first(Context& cx, Value x, std::int64_t dim) { return weave::slice(cx, x, dim, 1, weave::to_end); }
Value all_but_last(Context& cx, Value x, std::int64_t dim) { return weave::slice(cx, x, dim, 0, -1); }

Value steps(Context& cx, Value x, std::int64_t dim) {
  return cx.op(x.dtype() == boolean ? "Xor" : "Sub", {all_but_first(cx, x, dim), all_but_last(cx, x, dim)});
}

Value diff(Context& cx, Value x, std::int64_t times, std::int64_t dim, std::optional<Value> before,
           std::optional<Value> after) {
  if (times == 0) return x;
  Values parts{x};
  if (before) parts.insert(parts.begin(), *before);
  if (after) parts.push_back(*after);
  x = cx.call("aten::cat", {parts, dim});
  for (; times > 0 && !x.size(dim).is(0); --times) x = steps(cx, x, dim);
  return x;
}

/// The area of each trapezoid, and the axis along which they lie. `spacing` is a number, or the samples' positions.
std::pair<Value, std::int64_t> trapezoids(Context& cx, Value y, const Arg& spacing, std::int64_t dim) {
  const std::int64_t from_end = y.axis(dim) - y.rank();
  Arg widths = spacing;
  if (spacing.kind() == OPW_TENSOR) {
    const auto x = spacing.as<Value>();
    widths = steps(cx, x.rank() == 1 ? along(cx, x, y.axis(dim), y.rank()) : x, from_end);
  }
  const Value heights = all_but_first(cx, y, dim) + all_but_last(cx, y, dim);
  return {cx.call("aten::div.Scalar", {cx.call("aten::mul.Tensor", {heights, widths}), 2}), from_end};
}

Value trapezoid(Context& cx, Value y, const Arg& spacing, std::int64_t dim) {
  const auto [areas, axis] = trapezoids(cx, y, spacing, dim);
  return sum_over(cx, areas, {axis});
}

Value cumulative_trapezoid(Context& cx, Value y, const Arg& spacing, std::int64_t dim) {
  const auto [areas, axis] = trapezoids(cx, y, spacing, dim);
  return cx.call("aten::cumsum", {areas, axis});
}

/// The slope of the parabola through each sample and its neighbours; at the ends, of a line or of the nearest parabola.
/// `spacing` is a number, or the samples' positions.
Value derivative(Context& cx, Value y, const Arg& spacing, std::int64_t dim, std::int64_t edge_order) {
  const auto first = [&](Value x) { return weave::slice(cx, x, dim, 0, 1); };
  const auto last = [&](Value x) { return weave::slice(cx, x, dim, -1, weave::to_end); };
  Value widths;
  if (spacing.kind() == OPW_TENSOR && spacing.as<Value>().rank() == 1) {
    widths = along(cx, steps(cx, spacing.as<Value>(), 0), y.axis(dim), y.rank());
  }
  const Value slopes = cx.call("aten::div.Tensor", {steps(cx, y, dim), widths ? Arg(widths) : spacing});
  const Value changes = steps(cx, slopes, dim);
  // The share of each change of slope that happens before the sample.
  Value early = changes * 0.5;
  if (widths) {
    widths = cx.cast(widths, slopes.dtype());
    const std::int64_t axis = y.axis(dim) - y.rank();
    early =
        changes * (all_but_last(cx, widths, axis) / (all_but_last(cx, widths, axis) + all_but_first(cx, widths, axis)));
  }
  const Value start = edge_order == 1 ? first(slopes) : first(slopes) - first(early);
  const Value end = edge_order == 1 ? last(slopes) : last(slopes) + last(changes - early);
  return cx.assume_shape(weave::concat(cx, {start, all_but_last(cx, slopes, dim) + early, end}, dim), y.shape());
}

/// `spacing` and `dims` are each none, one for all, or a list.
Values gradient(Context& cx, Value input, const Arg& spacing, const Arg& dims, std::int64_t edge_order) {
  const Value y = is_floating(input.dtype()) ? input : cx.cast(input, i64);
  const Ints axes =
      dims.is_container() || dims.is_none() ? dims.value_or(every_axis(y)) : Ints{dims.as<std::int64_t>()};
  const Arg uniform = spacing.is_none() ? Arg(1) : spacing;
  Values results;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    results.push_back(derivative(cx, y, spacing.is_container() ? spacing[i] : uniform, axes[i], edge_order));
  }
  return results;
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::diff(Tensor self, int n=1, int dim=-1, Tensor? prepend=None, Tensor? append=None) -> Tensor")
      .rule(since(9), diff);
  for (const std::string signature :
       {"aten::trapezoid.x(Tensor y, Tensor x, *", "aten::trapezoid.dx(Tensor y, *, Scalar dx=1",
        "aten::trapz.x(Tensor y, Tensor x, *", "aten::trapz.dx(Tensor y, *, float dx=1.",
        "aten::cumulative_trapezoid.x(Tensor y, Tensor x, *",
        "aten::cumulative_trapezoid.dx(Tensor y, *, Scalar dx=1"}) {
    pack.op(signature + ", int dim=-1) -> Tensor")
        .rule(since(9), signature.starts_with("aten::cumulative") ? cumulative_trapezoid : trapezoid);
  }
  for (const std::string signature : {
           "scalarint(Tensor self, *, Scalar? spacing=None, int? dim=None",
           "scalararray(Tensor self, *, Scalar spacing, int[] dim",
           "scalarrayint(Tensor self, *, Scalar[] spacing, int? dim=None",
           "scalarrayarray(Tensor self, *, Scalar[] spacing, int[] dim",
           "tensorarrayint(Tensor self, *, Tensor[] spacing, int? dim=None",
           "tensorarray(Tensor self, *, Tensor[] spacing, int[] dim",
       }) {
    pack.op("aten::gradient." + signature + ", int edge_order=1) -> Tensor[]").rule(since(9), gradient);
  }
  pack.op("aten::gradient.array(Tensor self, *, int[] dim, int edge_order=1) -> Tensor[]")
      .rule(since(9), [](Context& cx, Value y, const Arg& dims, std::int64_t edge_order) {
        return gradient(cx, y, {}, dims, edge_order);
      });
}

}  // namespace opweave::opset9::differences_rules
