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
/// ONNX's Gather. These indices may be negative.
inline Value take(Context& cx, Value x, std::int64_t axis, Value indices) {
  return cx.call("weave::take", {x, axis, indices});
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

/// Zeroes each element with probability `ratio`, below 1, and scales the others up. The mask marks those that stay.
inline std::pair<Value, Value> dropout(Context& cx, Value x, double ratio) {
  return cx.call<std::pair<Value, Value>>("weave::dropout", {x, ratio});
}

// Layers, with PyTorch's meaning. `x` is [batch, channels, ...], and a list has one number for each spatial axis.

/// The maxima and, if they are asked for, their indices within a channel.
inline std::pair<Value, std::optional<Value>> max_pool(Context& cx, Value x, const Ints& kernel, const Ints& strides,
                                                       const Ints& padding, const Ints& dilations,
                                                       bool ceil_mode = false, bool with_indices = false) {
  return cx.call<std::pair<Value, std::optional<Value>>>(
      "weave::max_pool", {x, kernel, strides, padding, dilations, ceil_mode, with_indices});
}
inline Value average_pool(Context& cx, Value x, const Ints& kernel, const Ints& strides, const Ints& padding,
                          bool ceil_mode = false, bool count_padding = true) {
  return cx.call("weave::average_pool", {x, kernel, strides, padding, ceil_mode, count_padding});
}
inline Value conv_transpose(Context& cx, Value x, Value weight, std::optional<Value> bias, const Ints& strides,
                            const Ints& padding, const Ints& output_padding, const Ints& dilations, SymInt groups = 1) {
  return cx.call("weave::conv_transpose", {x, weight, bias, strides, padding, output_padding, dilations, groups});
}
/// `mode`: linear, nearest or cubic. `padding`: zeros, border or reflection.
inline Value grid_sample(Context& cx, Value x, Value grid, std::string_view mode, std::string_view padding,
                         bool align_corners) {
  return cx.call("weave::grid_sample", {x, grid, mode, padding, align_corners});
}
/// Repeats each element a whole number of times along each spatial axis.
inline Value repeat_elements(Context& cx, Value x, const Floats& factors) {
  return cx.call("weave::repeat_elements", {x, factors});
}
/// Interpolates to `sizes`. `mode` is linear or cubic. With `factors`, which then give the same sizes, positions
/// follow from those and not from the ratio of the sizes. It declines below opset 11.
inline Value interpolate(Context& cx, Value x, const Sizes& sizes, const std::optional<Floats>& factors,
                         std::string_view mode, bool align_corners) {
  return cx.call("weave::interpolate", {x, sizes, factors, mode, align_corners});
}

/// The forward transform along `axis`, with no scaling, of `signal` padded with zeros to `length`. The last axis of
/// `signal` has size 1 for real numbers and 2 for complex ones; that of the result has size 2. `half` is for real
/// signals, and keeps only the first length / 2 + 1 bins.
inline Value dft(Context& cx, Value signal, std::int64_t axis, SymInt length, bool half = false) {
  return cx.call("weave::dft", {signal, axis, length, half});
}

// These two decline unless the target has one node for them.

/// Over the axes of `weight`, which has the dtype of `x`.
inline Value rms_norm(Context& cx, Value x, Value weight, double eps) {
  return cx.call("weave::rms_norm", {x, weight, eps});
}
/// `x` is [batch, heads, length, width]. `cos` and `sin` are [batch or 1, length, width], and each has equal halves.
inline Value rotary_embedding(Context& cx, Value x, Value cos, Value sin) {
  return cx.call("weave::rotary_embedding", {x, cos, sin});
}

}  // namespace opweave::weave
