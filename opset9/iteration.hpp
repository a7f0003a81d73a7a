// Elementwise recurrences that are too long to unroll, as ONNX loops.
#pragma once

#include <functional>
#include <opweave/weave.hpp>

namespace opweave::elementwise {

/// Gets the number of the step, an int64 scalar that counts from 0, and the state. Returns the next state.
using Step = std::function<Values(Value index, const Values& state)>;
/// Marks the elements of a state that need another step.
using Unfinished = std::function<Value(const Values& state)>;

inline Values broadcast(Context& cx, const Values& tensors) {
  return cx.call<Values>("aten::broadcast_tensors", {Arg(tensors)});
}

inline Value any_element(Context& cx, Value mask) {
  return weave::reduce(cx, "ReduceSum", weave::reshape(cx, cx.cast(mask, f32), {mask.numel()}), {0}, false) > 0;
}

/// Applies `step` while any element is unfinished, and at most `limit` times. Finished elements take the steps too.
/// The parts of `state` are broadcast against each other, and must keep that shape.
inline Values iterate(Context& cx, const Scalar& limit, Values state, const Step& step, const Unfinished& unfinished) {
  state = broadcast(cx, state);
  std::vector<Type> formals{{OPW_TENSOR, i64, Args{}}, {OPW_TENSOR, boolean, Args{}}};
  Args inputs{cx.tensor(limit, i64), any_element(cx, unfinished(state))};
  for (const Value& part : state) {
    formals.push_back(Arg(part).type());
    inputs.emplace_back(part);
  }
  const Arg body = cx.graph(formals, [&](const Args& arguments) {
    const Values next = step(arguments[0].as<Value>(), Arg(Args(arguments.begin() + 2, arguments.end())).as<Values>());
    Args outputs{any_element(cx, unfinished(next))};
    outputs.insert(outputs.end(), next.begin(), next.end());
    return outputs;
  });
  const Args results = cx.ops("Loop", state.size(), inputs, {{"body", body}});
  for (std::size_t i = 0; i < state.size(); ++i) state[i] = cx.assume_shape(results[i].as<Value>(), state[i].shape());
  return state;
}

}  // namespace opweave::elementwise
