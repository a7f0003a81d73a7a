// ONNX Loops whose state keeps its dtypes and shapes from one turn to the next.
#pragma once

#include <functional>

#include "subgraphs.hpp"

namespace opweave::opset9 {

/// What one turn of a loop leaves behind.
struct Turn {
  Values state;
  Value again;  ///< a bool of rank 0; left out to go on
};

/// Runs `body(turn, state)` until it says to stop, and at most `limit` times. `turn` is an int64 of rank 0.
inline Values loop_up_to(Context& cx, SymInt limit, const Values& state,
                         const std::function<Turn(Value, const Values&)>& body) {
  if (limit.is(0)) return state;
  const Args outputs = loop(cx, limit, true, {state.begin(), state.end()}, [&](Value turn, const Args& before) {
    const Turn after = body(turn, Arg(before).as<Values>());
    return Iteration{after.again, {after.state.begin(), after.state.end()}, {}};
  });
  Values results;
  for (std::size_t i = 0; i < state.size(); ++i) {
    results.push_back(cx.assume_shape(outputs[i].as<Value>(), state[i].shape()));
  }
  return results;
}

/// Runs `body(turn, state)` exactly `count` times.
inline Values loop_times(Context& cx, SymInt count, const Values& state,
                         const std::function<Values(Value, const Values&)>& body) {
  return loop_up_to(cx, count, state, [&](Value turn, const Values& before) { return Turn{body(turn, before), {}}; });
}

/// The same with one tensor for a state.
inline Value loop_times(Context& cx, SymInt count, Value state, const std::function<Value(Value, Value)>& body) {
  const auto on_list = [&](Value turn, const Values& before) { return Values{body(turn, before[0])}; };
  return loop_times(cx, count, Values{state}, on_list)[0];
}

}  // namespace opweave::opset9
