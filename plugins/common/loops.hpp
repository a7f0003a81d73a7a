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

}  // namespace opweave::common
