// The building blocks that write by index.
#include "opset9/formulas/scatter.hpp"

#include "plugins/common/cost.hpp"
#include "plugins/common/loops.hpp"
#include "plugins/common/reduction.hpp"
#include "plugins/common/scatter_blocks.hpp"

namespace opweave::opset9::scatter_blocks {
namespace {

using namespace common;
using namespace scatter_formulas;

Value scatter_elements(Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                       std::string_view reduction) {
  if (indices.numel().is(0)) return x;
  axis = x.axis(axis);
  const DType dtype = x.dtype();
  if (reduction == "none") return scatter_node(cx, x, axis, indices, updates);
  // onnxruntime loads a reduction of these types, and then fails to run it.
  if (dtype == boolean || dtype == f16 || dtype == bf16) {
    const DType wider = dtype == boolean ? i32 : f32;
    if (dtype == boolean) reduction = reduction == "add" || reduction == "max" ? "add" : "mul";
    return cx.cast(weave::scatter_elements(cx, cx.cast(x, wider), axis, indices, cx.cast(updates, wider), reduction),
                   dtype);
  }
  const Value result = scatter_node(cx, x, axis, indices, updates, reduction);
  if (!is_floating(dtype) || reduction == "add" || reduction == "mul") return result;
  // PyTorch's max and min keep a NaN, and ONNX's may drop it. A sum keeps it.
  const auto only_nan = [&](Value values) { return where(cx.op("IsNaN", {values}), values, 0); };
  return result + scatter_node(cx, only_nan(x), axis, indices, only_nan(updates), "add");
}

Value replace_by_scatter(Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                         std::string_view reduction) {
  if (reduction != "none") decline("Scatter cannot reduce");
  return cx.op("Scatter", {x, indices, updates}, {{"axis", axis}});
}

Value replace_by_scatter_nd(Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                            std::string_view reduction) {
  if (reduction != "none") decline("this ONNX form only overwrites elements, and cannot accumulate");
  const Value positions = weave::unsqueeze(cx, element_positions(cx, x, axis, indices), {-1});
  return weave::reshape(cx, cx.op("ScatterND", {flatten(cx, x), positions, updates}), x.shape());
}

struct Reduction {
  const char* of_two;
  const char* of_axis;
  std::optional<int> identity;  ///< none if a value may be counted twice
  int native_from;              ///< the first opset whose ScatterElements has it

  [[nodiscard]] Value operator()(Value a, Value b) const {
    const Value pair = a.context().op(of_two, {a, b});
    return identity ? pair : where(pair, a, b);
  }
};

Reduction reduction_named(std::string_view name) {
  if (name == "add") return {"Add", "ReduceSum", 0, 16};
  if (name == "mul") return {"Mul", "ReduceProd", 1, 16};
  if (name == "max") return {"Greater", "ReduceMax", std::nullopt, 18};
  if (name == "min") return {"Less", "ReduceMin", std::nullopt, 18};
  decline("is only for the reductions add, mul, max and min");
}

/// Whether it is cheap to compare each of `count` updates with each of `length` places.
bool fits_in_mask(SymInt length, SymInt count) {
  constexpr std::int64_t short_axis = 32;
  constexpr std::int64_t small_table = std::int64_t{1} << 20;
  return length.highest() <= short_axis || (length * count).highest() <= small_table;
}

/// Offers each update to every place along the axis, and reduces those that match. Where, unlike a product with a
/// mask, keeps an infinity to its place.
Value reduce_by_mask(Context& cx, Value x, std::int64_t axis, Value indices, Value updates, std::string_view name) {
  const Reduction reduction = reduction_named(name);
  if (!same(shape_with(x, axis, {}), shape_with(indices, axis, {}))) {
    const Value positions = flatten(cx, element_positions(cx, x, axis, indices));
    return weave::reshape(cx, reduce_by_mask(cx, flatten(cx, x), 0, positions, flatten(cx, updates), name), x.shape());
  }
  const SymInt length = x.size(axis);
  if (!fits_in_mask(length, indices.numel())) {
    decline(
        "below opset 16, scattering with a reduction compares every update with every position, which is too large "
        "here; try --opset 18");
  }
  const Value places = along(cx, weave::iota(cx, length), axis, x.rank() + 1);
  const Value own = weave::unsqueeze(cx, x, {axis + 1});
  const Value offered =
      where(equal(places, weave::unsqueeze(cx, indices, {axis})), weave::unsqueeze(cx, updates, {axis}),
            reduction.identity ? Arg(reduction.identity) : own);
  return weave::reduce(cx, reduction.of_axis, weave::concat(cx, {own, offered}, axis + 1), {axis + 1}, false);
}

/// Reduces row i of `updates` into row `targets[i]` of `x`. Sorting makes a run of the updates of each row, and rounds
/// that double their reach collect a run in its first member. One more update goes to a spare row, and ends the last.
Value reduce_sorted_rows(Context& cx, Value x, Value targets, Value updates, const Reduction& reduction) {
  warn_costly(cx, "the model sorts the indices to combine the updates of one place",
              "ScatterElements with this reduction", reduction.native_from);
  const SymInt count = targets.size(0);
  const SymInt length = x.size(0);
  const auto [keys, order] = weave::top_k(cx, weave::concat(cx, {targets, cx.ints(length)}, 0), count + 1, 0, false);
  const Value spare = weave::full(cx, shape_with(updates, 0, {1}), 0, x.dtype());
  const Value numbers = weave::iota(cx, count + 1);
  const auto by_row = [&](Value flags) { return along(cx, flags, 0, x.rank()); };
  const auto round = [&, &sorted = keys](Value, const Values& state) {
    const Value partners = where(numbers + state[1] < count, numbers + state[1], count);
    const Value meet = equal(pick(cx, sorted, 0, partners), sorted) & (numbers < count);
    return NextState{
        {where(by_row(meet), reduction(state[0], pick(cx, state[0], 0, partners)), state[0]), state[1] * 2},
        sum_over(cx, cx.cast(meet, f32), {0}) > 0};
  };
  const Values start{pick(cx, weave::concat(cx, {updates, spare}, 0), 0, order), cx.tensor(1, i64)};
  const Value totals = loop_up_to(cx, std::numeric_limits<std::int64_t>::digits, start, round)[0];
  const Value previous = weave::concat(cx, {cx.ints(-1), weave::slice(cx, keys, 0, 0, -1)}, 0);
  const Value heads = scatter_node(cx, weave::full(cx, {length + 1}, count, i64), 0,
                                   cx.assume_shape(where(equal(keys, previous), length, keys), {count + 1}), numbers);
  const Value first = cx.assume_shape(weave::slice(cx, heads, 0, 0, -1), {length});
  return where(by_row(first < count), reduction(pick(cx, totals, 0, first), x), x);
}

Value reduce_by_sorting(Context& cx, Value x, std::int64_t axis, Value indices, Value updates, std::string_view name) {
  const Value sums = reduce_sorted_rows(cx, as_vector(cx, x), as_vector(cx, element_positions(cx, x, axis, indices)),
                                        weave::reshape(cx, updates, {indices.numel()}), reduction_named(name));
  return weave::reshape(cx, sums, x.shape());
}

/// Sorts one index for each slice, and not one for each element.
Value add_sorted_slices(Context& cx, Value x, std::int64_t axis, Value indices, Value updates) {
  if (fits_in_mask(x.size(axis), updates.numel()) || (x.dtype() != f32 && x.dtype() != f64 && x.dtype() != i64))
    decline("is for many slices of a wide dtype");
  const Value sums = reduce_sorted_rows(cx, weave::move_axis(cx, x, axis, 0), indices,
                                        weave::move_axis(cx, updates, axis, 0), reduction_named("add"));
  return weave::move_axis(cx, sums, 0, axis);
}

Value scatter_nd(Context& cx, Value x, Value coordinates, Value updates, std::string_view reduction) {
  if (updates.numel().is(0)) return x;
  // onnxruntime shares ScatterND's updates among threads, which then race for a place that is named twice.
  if (reduction != "none") return scatter_rows(cx, x, coordinates, updates, reduction);
  return cx.op("ScatterND", {x, coordinates, updates});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::scatter_elements(Tensor x, int axis, Tensor indices, Tensor updates, str reduction='none') -> Tensor")
      .rule(since(9), scatter_elements);
  pack.op("weave::scatter_node(Tensor x, int axis, Tensor indices, Tensor updates, str reduction) -> Tensor")
      .rule(since(9), replace_by_scatter)
      .rule(since(9), replace_by_scatter_nd)
      .rule(since(9), reduce_by_mask)
      .rule(since(9), reduce_by_sorting);
  pack.op("weave::add_slices(Tensor x, int axis, Tensor indices, Tensor updates) -> Tensor")
      .rule(since(9), add_sorted_slices)
      .rule(since(9), add_slices_by_element);
  pack.op("weave::scatter_nd(Tensor x, Tensor indices, Tensor updates, str reduction='none') -> Tensor")
      .rule(since(9), scatter_nd);
}

}  // namespace opweave::opset9::scatter_blocks
