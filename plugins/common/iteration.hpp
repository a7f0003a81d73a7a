// Elementwise recurrences that are too long to unroll, as ONNX loops.
#pragma once

#include <functional>

#include "loops.hpp"

namespace opweave::common {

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

/// Applies `step` once, and again while any element is unfinished, at most `limit` times in all. Finished elements
/// take the steps too. The parts of `state` are broadcast against each other, and must keep that shape.
inline Values iterate(Context& cx, SymInt limit, const Values& state, const Step& step, const Unfinished& unfinished) {
  return loop_up_to(cx, limit, broadcast(cx, state), [&](Value index, const Values& before) {
    const Values after = step(index, before);
    return NextState{after, any_element(cx, unfinished(after))};
  });
}

}  // namespace opweave::common
