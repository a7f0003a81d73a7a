// Evenly spaced numbers.
#include "opset9/formulas/ranges.hpp"

#include <cmath>

#include "plugins/common/moving.hpp"

namespace opweave::opset9::ranges_rules {
namespace {

using namespace common;
using namespace ranges_formulas;

bool is_whole(const Scalar& number) {
  if (number.is_literal()) return number.kind() != OPW_FLOAT;
  return number.kind() == OPW_SIZE || !is_floating(number.type().dtype);
}

SymInt whole(Context& cx, const Scalar& number) {
  if (number.kind() == OPW_FLOAT || number.kind() == OPW_NUMBER || number.kind() == OPW_TENSOR) {
    return cx.to_size(cx.tensor(number, i64));
  }
  return number.as<SymInt>();
}

/// Range is used only to count from 0: runtimes find its length in floats, and take a Gather by it for a Slice.
Value whole_range(Context& cx, SymInt start, SymInt end, SymInt step) {
  const SymInt steps = ceil_div(end - start, step);
  return weave::iota(cx, steps.known() ? max(steps, 0) : steps) * step + start;
}

/// PyTorch counts and multiplies in float64, where Range may add up its steps and drift.
Value arange(Context& cx, const Scalar& start, const Scalar& end, const Scalar& step, std::optional<DType> wanted) {
  const bool all_whole = is_whole(start) && is_whole(end) && is_whole(step);
  const DType dtype = wanted.value_or(all_whole ? i64 : f32);
  // For int64 alone, PyTorch truncates the bounds before it counts.
  if (all_whole || dtype == i64)
    return cx.cast(whole_range(cx, whole(cx, start), whole(cx, end), whole(cx, step)), dtype);
  const Value first = cx.tensor(start, f64);
  const Value stride = cx.tensor(step, f64);
  const SymInt count =
      start.is_literal() && end.is_literal() && step.is_literal()
          ? SymInt(cx.to_size(cx.tensor(std::ceil((end.as<double>() - start.as<double>()) / step.as<double>()), i64)))
          : steps_between(cx, first, cx.tensor(end, f64), stride);
  const Value counter = weave::iota(cx, count);
  if (!is_floating(dtype)) return cx.cast(counter * whole(cx, step) + whole(cx, start), dtype);
  return cx.cast(cx.cast(counter, f64) * stride + first, dtype);
}

Value arange_from(Context& cx, const Scalar& start, const Scalar& end, std::optional<DType> dtype) {
  return arange(cx, start, end, 1, dtype);
}

Value arange_to(Context& cx, const Scalar& end, std::optional<DType> dtype) { return arange(cx, 0, end, 1, dtype); }

/// In float64. The first half counts up from the start and the second down from the end, so that both are met exactly.
Value spaced(Context& cx, Value start, Value end, SymInt count) {
  const Value counter = weave::iota(cx, count);
  const Value step = (end - start) / cx.tensor(max(count - 1, 1), f64);
  const Value up = start + step * cx.cast(counter, f64);
  const Value down = end - step * cx.cast((count - 1) - counter, f64);
  return where(counter < max(count / 2, 1), up, down);
}

Value linspace(Context& cx, const Scalar& start, const Scalar& end, SymInt count, std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(f32);
  const auto bound = [&](const Scalar& number) { return cx.cast(cx.tensor(number, dtype), f64); };
  return cx.cast(spaced(cx, bound(start), bound(end), count), dtype);
}

Value logspace(Context& cx, const Scalar& start, const Scalar& end, SymInt count, const Scalar& base,
               std::optional<DType> wanted) {
  const DType dtype = wanted.value_or(f32);
  const auto bound = [&](const Scalar& number) { return cx.cast(cx.tensor(number, dtype), f64); };
  const Value exponents = spaced(cx, bound(start), bound(end), count);
  return cx.cast(cx.op("Pow", {cx.tensor(base, f64), exponents}), dtype);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::_dim_arange(Tensor like, int dim) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim) { return weave::iota(cx, x.size(dim)); });
  pack.op("aten::arange(Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
          "pin_memory=None) -> Tensor")
      .rule(since(9), arange_to);
  pack.op("aten::arange.start(Scalar start, Scalar end, *, ScalarType? dtype=None, Layout? layout=None, Device? "
          "device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), arange_from);
  pack.op("aten::arange.start_step(Scalar start, Scalar end, Scalar step=1, *, ScalarType? dtype=None, Layout? "
          "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), arange);
  for (const char* schema :
       {"aten::linspace(Scalar start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? layout=None, Device? "
        "device=None, bool? pin_memory=None) -> Tensor",
        "aten::linspace.Tensor_Tensor(Tensor start, Tensor end, int steps, *, ScalarType? dtype=None, Layout? "
        "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
        "aten::linspace.Tensor_Scalar(Tensor start, Scalar end, int steps, *, ScalarType? dtype=None, Layout? "
        "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
        "aten::linspace.Scalar_Tensor(Scalar start, Tensor end, int steps, *, ScalarType? dtype=None, Layout? "
        "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor"}) {
    pack.op(schema).rule(since(9), linspace);
  }
  for (const char* schema :
       {"aten::logspace(Scalar start, Scalar end, int steps, float base=10., *, ScalarType? dtype=None, Layout? "
        "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
        "aten::logspace.Tensor_Tensor(Tensor start, Tensor end, int steps, float base=10., *, ScalarType? dtype=None, "
        "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
        "aten::logspace.Tensor_Scalar(Tensor start, Scalar end, int steps, float base=10., *, ScalarType? dtype=None, "
        "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor",
        "aten::logspace.Scalar_Tensor(Scalar start, Tensor end, int steps, float base=10., *, ScalarType? dtype=None, "
        "Layout? layout=None, Device? device=None, bool? pin_memory=None) -> Tensor"}) {
    pack.op(schema).rule(since(9), logspace);
  }
}

}  // namespace opweave::opset9::ranges_rules
