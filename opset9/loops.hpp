// ONNX Loops whose state keeps its dtypes and shapes from one turn to the next.
#pragma once

#include <functional>
#include <opweave/weave.hpp>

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
  std::vector<Type> types(2);
  types[0].dtype = i64;
  types[1].dtype = boolean;
  types[0].shape = types[1].shape = Args{};
  for (const Value& item : state) types.push_back(Arg(item).type());

  const Arg graph = cx.graph(types, [&](const Args& inputs) {
    Values before;
    for (std::size_t i = 2; i < inputs.size(); ++i) before.push_back(inputs[i].as<Value>());
    const Turn after = body(inputs[0].as<Value>(), before);
    Args outputs{after.again ? Arg(after.again) : inputs[1]};
    outputs.insert(outputs.end(), after.state.begin(), after.state.end());
    return outputs;
  });

  Args inputs{cx.tensor(limit, i64), cx.tensor(true, boolean)};
  inputs.insert(inputs.end(), state.begin(), state.end());
  const Args outputs = cx.ops("Loop", state.size(), inputs, {{"body", graph}});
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
