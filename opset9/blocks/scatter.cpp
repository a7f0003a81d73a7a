// The building blocks that write by index.
#include "opset9/formulas/scatter.hpp"

#include "plugins/common/shapes.hpp"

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
};

Reduction reduction_named(std::string_view name) {
  if (name == "add") return {"Add", "ReduceSum", 0};
  if (name == "mul") return {"Mul", "ReduceProd", 1};
  if (name == "max") return {"Greater", "ReduceMax", std::nullopt};
  if (name == "min") return {"Less", "ReduceMin", std::nullopt};
  decline("is only for the reductions add, mul, max and min");
}

/// Offers each update to every place along the axis, and reduces those that match. Where, unlike a product with a
/// mask, keeps an infinity to its place.
Value reduce_by_mask(Context& cx, Value x, std::int64_t axis, Value indices, Value updates, std::string_view name) {
  constexpr std::int64_t short_axis = 32;
  constexpr std::int64_t small_table = std::int64_t{1} << 20;
  const Reduction reduction = reduction_named(name);
  if (!same(shape_with(x, axis, {}), shape_with(indices, axis, {}))) {
    const Value positions = flatten(cx, element_positions(cx, x, axis, indices));
    return weave::reshape(cx, reduce_by_mask(cx, flatten(cx, x), 0, positions, flatten(cx, updates), name), x.shape());
  }
  const SymInt length = x.size(axis);
  if (length.highest() > short_axis && (length * indices.numel()).highest() > small_table) {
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

/// Applies one update to each place in a round, and so takes as many rounds as the busiest place has updates.
/// An update that is done is pointed at a spare place past the end.
Value reduce_in_rounds(Context& cx, Value x, std::int64_t axis, Value indices, Value updates, std::string_view name) {
  const Reduction reduction = reduction_named(name);
  const SymInt count = indices.numel();
  const Value spare = cx.tensor(x.numel(), i64);
  const Value start = weave::concat(cx, {flatten(cx, x), weave::full(cx, {1}, 0, x.dtype())}, 0);
  const Value positions = flatten(cx, element_positions(cx, x, axis, indices));
  const Value values = flatten(cx, updates);
  const Value tickets = weave::iota(cx, count);
  const Value board = weave::full(cx, start.shape(), 0, i64);
  const auto round = [&](const Args& inputs) {
    const auto totals = inputs[2].as<Value>();
    const auto waiting = inputs[3].as<Value>();
    const Value served = equal(pick(cx, scatter_node(cx, board, 0, waiting, tickets), 0, waiting), tickets);
    const Value old = pick(cx, totals, 0, waiting);
    const Value pair = cx.op(reduction.of_two, {values, old});
    const Value combined = reduction.identity ? pair : where(pair, values, old);
    const Value rest = where(served, spare, waiting);
    const Value more = weave::reduce(cx, "ReduceSum", cx.cast(rest < spare, f32), {0}, false) > 0;
    return Args{more, scatter_node(cx, totals, 0, where(served, waiting, spare), combined), rest};
  };
  const Type counter{.dtype = i64, .shape = Args{}};
  const Type condition{.dtype = boolean, .shape = Args{}};
  const Arg body = cx.graph({counter, condition, Arg(start).type(), Arg(positions).type()}, round);
  const Args results = cx.ops("Loop", 2, {cx.tensor(count, i64), cx.tensor(true), start, positions}, {{"body", body}});
  const Value totals = cx.assume_shape(results[0].as<Value>(), start.shape());
  return weave::reshape(cx, weave::slice(cx, totals, 0, 0, -1), x.shape());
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
      .rule(since(9), reduce_in_rounds);
  pack.op("weave::scatter_nd(Tensor x, Tensor indices, Tensor updates, str reduction='none') -> Tensor")
      .rule(since(9), scatter_nd);
}

}  // namespace opweave::opset9::scatter_blocks
