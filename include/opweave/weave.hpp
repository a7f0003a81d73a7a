// Building blocks: one typed call for each ONNX operator whose form changes between opsets.
// The opset packs hold their rules, so a rule that is written with these works at every opset.
// Axes may be negative. A block that would change nothing returns its input.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::weave {

/// An end of a slice that lies past any size.
inline constexpr std::int64_t to_end = std::numeric_limits<std::int64_t>::max();

// Shapes

/// With PyTorch's meaning: 0 is a size, and one size may be -1.
inline Value reshape(Context& cx, Value x, const Sizes& shape) { return cx.call("weave::reshape", {x, shape}); }
/// Each of these axes has size 1.
inline Value squeeze(Context& cx, Value x, const Ints& axes) { return cx.call("weave::squeeze", {x, axes}); }
/// The axes count in the result.
inline Value unsqueeze(Context& cx, Value x, const Ints& axes) { return cx.call("weave::unsqueeze", {x, axes}); }
inline Value permute(Context& cx, Value x, const Ints& order) { return cx.call("weave::permute", {x, order}); }
/// Moves one axis, and keeps the others in order.
inline Value move_axis(Context& cx, Value x, std::int64_t from, std::int64_t to) {
  return cx.call("weave::move_axis", {x, from, to});
}
/// Broadcasts `x` against `shape`, both ways.
inline Value expand(Context& cx, Value x, const Sizes& shape) { return cx.call("weave::expand", {x, shape}); }
inline Value concat(Context& cx, const Values& parts, std::int64_t axis) {
  return cx.call("weave::concat", {parts, axis});
}
inline Values split(Context& cx, Value x, std::int64_t axis, const Sizes& sizes) {
  return cx.call<Values>("weave::split", {x, axis, sizes});
}
/// Python's x[start:end:step] along one axis, with a step above 0.
inline Value slice(Context& cx, Value x, std::int64_t axis, SymInt start, SymInt end, SymInt step = 1) {
  return cx.call("weave::slice", {x, axis, start, end, step});
}
inline Value flip(Context& cx, Value x, const Ints& axes) { return cx.call("weave::flip", {x, axes}); }
/// One amount for each axis; a negative one crops. `mode`: constant, reflect, edge or wrap.
inline Value pad(Context& cx, Value x, const Sizes& before, const Sizes& after, std::string_view mode = "constant",
                 const Scalar& value = 0) {
  return cx.call("weave::pad", {x, before, after, mode, value});
}

// Factories

inline Value full(Context& cx, const Sizes& shape, const Scalar& value, DType dtype) {
  return cx.call("weave::full", {shape, value, dtype});
}
/// 0, 1 ... count - 1, as int64.
inline Value iota(Context& cx, SymInt count) { return cx.call("weave::iota", {count}); }

// Indexing. Indices are int64, and not negative: see wrap_indices.

/// Adds `length` to the negative ones, and casts to int64.
inline Value wrap_indices(Context& cx, Value indices, SymInt length) {
  return cx.call("weave::wrap_indices", {indices, length});
}
/// PyTorch's gather: `indices` has the rank of `x`, and no larger sizes off the axis.
inline Value gather_elements(Context& cx, Value x, std::int64_t axis, Value indices) {
  return cx.call("weave::gather_elements", {x, axis, indices});
}
/// PyTorch's scatter, with `updates` shaped like `indices`. `reduction`: none, add, mul, max or min.
inline Value scatter_elements(Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                              std::string_view reduction = "none") {
  return cx.call("weave::scatter_elements", {x, axis, indices, updates, reduction});
}
/// ONNX's ScatterND, with the same reductions.
inline Value scatter_nd(Context& cx, Value x, Value indices, Value updates, std::string_view reduction = "none") {
  return cx.call("weave::scatter_nd", {x, indices, updates, reduction});
}

// Reductions

/// `op` is ReduceSum, ReduceMean, ReduceMax and so on, with ONNX's meaning and the dtype of `x`.
/// No axes reduce nothing.
inline Value reduce(Context& cx, std::string_view op, Value x, const Ints& axes, bool keepdim) {
  return cx.call("weave::reduce", {op, x, axes, keepdim});
}
/// The values in order, and their indices. Of equal values the earlier comes first.
inline std::pair<Value, Value> top_k(Context& cx, Value x, SymInt k, std::int64_t axis, bool largest = true) {
  return cx.call<std::pair<Value, Value>>("weave::top_k", {x, k, axis, largest});
}
inline Value softmax(Context& cx, Value x, std::int64_t axis) { return cx.call("weave::softmax", {x, axis}); }
inline Value log_softmax(Context& cx, Value x, std::int64_t axis) { return cx.call("weave::log_softmax", {x, axis}); }

// Elementwise

/// Each bound is a number, a tensor of rank 0 with the dtype of `x`, or none.
inline Value clip(Context& cx, Value x, const Scalar& low, const Scalar& high) {
  return cx.call("weave::clip", {x, low, high});
}

}  // namespace opweave::weave
