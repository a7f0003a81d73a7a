// ONNX Loops whose state keeps its dtypes and shapes from one iteration to the next.
#pragma once

#include <functional>

#include "subgraphs.hpp"

namespace opweave::common {

/// What one iteration of a loop leaves behind.
struct NextState {
  Values state;
  Value again;  ///< a bool of rank 0; left out to go on
};

/// Runs `body(iteration, state)` until it says to stop, and at most `limit` times. `iteration` is an int64 of rank 0.
inline Values loop_up_to(Context& cx, SymInt limit, const Values& state,
                         const std::function<NextState(Value, const Values&)>& body) {
  if (limit.is(0)) return state;
  const Args outputs = loop(cx, limit, true, {state.begin(), state.end()}, [&](Value iteration, const Args& before) {
    const NextState after = body(iteration, Arg(before).as<Values>());
    return Iteration{after.again, {after.state.begin(), after.state.end()}, {}};
  });
  Values results;
  for (std::size_t i = 0; i < state.size(); ++i) {
    results.push_back(cx.assume_shape(outputs[i].as<Value>(), state[i].shape()));
  }
  return results;
}

/// Runs `body(iteration, state)` exactly `count` times.
inline Values loop_times(Context& cx, SymInt count, const Values& state,
                         const std::function<Values(Value, const Values&)>& body) {
  return loop_up_to(cx, count, state,
                    [&](Value iteration, const Values& before) { return NextState{body(iteration, before), {}}; });
}

/// The same with one tensor for a state.
inline Value loop_times(Context& cx, SymInt count, Value state, const std::function<Value(Value, Value)>& body) {
  const auto on_list = [&](Value iteration, const Values& before) { return Values{body(iteration, before[0])}; };
  return loop_times(cx, count, Values{state}, on_list)[0];
}

struct StateAndSlices {
  Values state;
  Values slices;
};

/// Runs `body(iteration, state)` exactly `count` times. Gives the last state, and each slice of all iterations, stacked
/// along a new first axis.
inline StateAndSlices loop_and_stack(Context& cx, SymInt count, const Values& state,
                                     const std::function<StateAndSlices(Value, const Values&)>& body) {
  std::vector<Sizes> shapes;
  const Args outputs = loop(cx, count, true, {state.begin(), state.end()}, [&](Value iteration, const Args& before) {
    const StateAndSlices after = body(iteration, Arg(before).as<Values>());
    for (const Value& slice : after.slices) shapes.push_back(joined({count}, slice.shape()));
    return Iteration{{}, {after.state.begin(), after.state.end()}, {after.slices.begin(), after.slices.end()}};
  });
  StateAndSlices results;
  auto output = outputs.begin();
  for (const Value& first : state) results.state.push_back(cx.assume_shape(output++->as<Value>(), first.shape()));
  // After no iteration a runtime does not know the slices' shape.
  for (const Sizes& shape : shapes)
    results.slices.push_back(weave::reshape(cx, flatten(cx, output++->as<Value>()), shape));
  return results;
}

/// Takes the rows of one chunk from a tensor, along its axis.
using Rows = std::function<Value(Value, std::int64_t)>;

/// A result of `shape` whose slices along `axis` are independent, and each need `cost` elements of memory on the way.
/// Unless that is proven little, `compute` runs in a Loop, on as many as stay in the processor's cache.
inline Value in_chunks(Context& cx, const Sizes& shape, std::int64_t axis, SymInt cost,
                       const std::function<Value(const Rows&)>& compute) {
  constexpr std::int64_t chunk_elements = 1 << 18;
  constexpr std::int64_t few_elements = 1 << 22;
  axis = axis_of(axis, std::ssize(shape));
  const SymInt length = shape[axis];
  const auto at_once = [&] { return compute([](Value x, std::int64_t) { return x; }); };
  if ((length * cost).highest() <= few_elements) return at_once();
  const auto in_loop = [&] {
    const SymInt chunk = max(min(chunk_elements / max(cost, 1), length), 1);
    const SymInt count = ceil_div(length, chunk);
    const Args stacked = loop(cx, count, true, {}, [&](Value iteration, const Args&) {
      const Value numbers = iteration * chunk + weave::iota(cx, chunk);
      const Value rows = where(numbers < length, numbers, 0);
      const Value own = compute([&](Value x, std::int64_t along_axis) { return pick(cx, x, along_axis, rows); });
      return Iteration{{}, {}, {weave::move_axis(cx, own, axis, 0)}};
    });
    const Sizes others = joined(part(shape, 0, axis), part(shape, axis + 1));
    const Value all = weave::reshape(cx, stacked[0].as<Value>(), joined({count * chunk}, others));
    return cx.assume_shape(weave::move_axis(cx, weave::slice(cx, all, 0, 0, length), 0, axis), shape);
  };
  return cx.either(in_loop, at_once);
}

}  // namespace opweave::common
