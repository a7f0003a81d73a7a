// Evenly spaced numbers.
#include <cmath>

#include "moving.hpp"

namespace opweave::opset9 {
namespace {

using namespace layout;

Value iota(Context& cx, SymInt count) {
  constexpr std::int64_t longest_constant = 1024;
  if (count.known() && *count <= longest_constant) {
    const Ints numbers = count_up(0, *count);
    return cx.constant(i64, {std::ssize(numbers)}, numbers.data());
  }
  return cx.assume_shape(cx.op("Range", {cx.tensor(0), cx.tensor(count, i64), cx.tensor(1)}), {max(count, 0)});
}

SymInt steps_between(SymInt start, SymInt end, SymInt step) { return max(ceil_div(end - start, step), 0); }

SymInt steps_between(Context& cx, Value start, Value end, Value step) {
  if (!is_floating(start.dtype())) return steps_between(cx.to_size(start), cx.to_size(end), cx.to_size(step));
  return max(cx.to_size(cx.cast(cx.op("Ceil", {(end - start) / step}), i64)), 0);
}

/// NonZero of a row of ones counts from 0.
Value expand_range(Context& cx, Value start, Value end, Value step) {
  const SymInt count = steps_between(cx, start, end, step);
  const Value row = cx.assume_shape(cx.op("NonZero", {weave::full(cx, {count}, true, boolean)}), {1, count});
  return cx.cast(weave::squeeze(cx, row, {0}), start.dtype()) * step + start;
}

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

void add_ranges(Pack& pack) {
  pack.op("weave::iota(SymInt count) -> Tensor").rule(since(9), iota);
  pack.expansion("Range", since(9), expand_range);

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

}  // namespace opweave::opset9
