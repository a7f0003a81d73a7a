// Expansions of the Reduce operators, ArgMax and ArgMin.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::reduce_expansions {
namespace {

using namespace common;

bool keeps_dims(Context& cx) { return cx.attribute("keepdims").value_or(true); }

/// The axes of the current node, which has them as an attribute or as an input.
Ints node_axes(Context& cx, Value x, const std::optional<Value>& input) {
  Ints axes = cx.attribute("axes").value_or(Ints{});
  if (input) {
    const auto elements = input->elements();
    if (!elements) decline("needs axes that are known at export");
    axes = Arg(*elements).as<Ints>();
  }
  return axes.empty() && !cx.attribute("noop_with_empty_axes").value_or(false) ? every_axis(x) : axes;
}

using Formula = Value (*)(Context&, Value x, const Ints& axes, bool keepdim);

void expand_as(Pack& pack, const char* op, Formula formula) {
  pack.expansion(op, since(9), [formula](Context& cx, Value x, std::optional<Value> axes) {
    return formula(cx, x, node_axes(cx, x, axes), keeps_dims(cx));
  });
}

/// Sums and products wrap around, so the low bits of a wider result are right. Without the operator for int64, the
/// result is the last of the `running` ones, which start at `neutral`.
Value through_int64(Context& cx, const char* op, const char* running, int neutral, Value x, const Ints& axes,
                    bool keepdim) {
  if (is_floating(x.dtype())) decline("has no other form for this dtype");
  const auto at_once = [&] { return weave::reduce(cx, op, cx.cast(x, i64), axes, keepdim); };
  const auto by_running = [&] {
    Value y = cx.cast(x, i64);
    for (const std::int64_t axis : axes) {
      if (y.size(axis).lowest() < 1) {
        y = weave::concat(cx, {weave::full(cx, shape_with(y, axis, {1}), neutral, i64), y}, axis);
      }
      const Value last = weave::slice(cx, cx.op(running, {y, cx.tensor(axis, i64)}), axis, -1, weave::to_end);
      y = cx.assume_shape(last, shape_with(y, axis, {1}));
    }
    return keepdim ? y : weave::squeeze(cx, y, axes);
  };
  return cx.cast(cx.either(at_once, by_running), x.dtype());
}

template <bool Largest>
Value extreme_by_place(Context& cx, Value x, const Ints& axes, bool keepdim) {
  for (const std::int64_t axis : axes) {
    x = weave::gather_elements(cx, x, axis, place_of_extreme(cx, x, axis, Largest, true));
  }
  return keepdim ? x : weave::squeeze(cx, x, axes);
}

Value log_sum_exp(Context& cx, Value x, const Ints& axes, bool keepdim) {
  if (axes.empty()) return x;
  return cx.cast(cx.call("aten::logsumexp", {x, axes, keepdim}), x.dtype());
}

/// Serves `select_last_index`, and a target without one of the two operators.
template <bool Largest>
Value expand_place_of_extreme(Context& cx, Value x) {
  const std::int64_t axis = x.axis(cx.attribute("axis").value_or<std::int64_t>(0));
  if (cx.attribute("select_last_index").value_or(false)) {
    return (x.size(axis) - 1) - place_of_extreme(cx, weave::flip(cx, x, {axis}), axis, Largest, keeps_dims(cx));
  }
  const Value place = weave::top_k(cx, x, 1, axis, Largest).second;
  return keeps_dims(cx) ? place : weave::squeeze(cx, place, {axis});
}

}  // namespace

void add_to(Pack& pack) {
  expand_as(pack, "ReduceSum", [](Context& cx, Value x, const Ints& axes, bool keepdim) {
    return through_int64(cx, "ReduceSum", "CumSum", 0, x, axes, keepdim);
  });
  expand_as(pack, "ReduceProd", [](Context& cx, Value x, const Ints& axes, bool keepdim) {
    return through_int64(cx, "ReduceProd", "CumProd", 1, x, axes, keepdim);
  });
  expand_as(pack, "ReduceMax", extreme_by_place<true>);
  expand_as(pack, "ReduceMin", extreme_by_place<false>);
  expand_as(pack, "ReduceMean", [](Context& cx, Value x, const Ints& axes, bool keepdim) {
    const Value wide = is_floating(x.dtype()) ? at_least_float32(x) : x;
    return cx.cast(sum_over(cx, wide, axes, keepdim) / reduced_count(x, axes), x.dtype());
  });
  expand_as(pack, "ReduceL1", [](Context& cx, Value x, const Ints& axes, bool keepdim) {
    return sum_over(cx, cx.op("Abs", {x}), axes, keepdim);
  });
  expand_as(pack, "ReduceL2", [](Context& cx, Value x, const Ints& axes, bool keepdim) {
    const Value wide = at_least_float32(x);
    return cx.cast(cx.op("Sqrt", {sum_over(cx, wide * wide, axes, keepdim)}), x.dtype());
  });
  expand_as(pack, "ReduceSumSquare",
            [](Context& cx, Value x, const Ints& axes, bool keepdim) { return sum_over(cx, x * x, axes, keepdim); });
  expand_as(pack, "ReduceLogSum", [](Context& cx, Value x, const Ints& axes, bool keepdim) {
    return cx.op("Log", {sum_over(cx, x, axes, keepdim)});
  });
  expand_as(pack, "ReduceLogSumExp", log_sum_exp);
  pack.expansion("ArgMax", since(9), expand_place_of_extreme<true>);
  pack.expansion("ArgMin", since(9), expand_place_of_extreme<false>);
}

}  // namespace opweave::opset9::reduce_expansions
