// What the families of neural-network layers share.
#pragma once

#include "shapes.hpp"

namespace opweave::common {

inline bool all_are(const Ints& numbers, std::int64_t value) {
  return std::ranges::all_of(numbers, [value](std::int64_t number) { return number == value; });
}

/// Declines unless every size is static.
inline Ints static_sizes(const Sizes& sizes) {
  Ints numbers;
  for (const SymInt& size : sizes) numbers.push_back(*size);
  return numbers;
}

/// The sizes of the axes from `first` on.
inline Sizes sizes_from(Value x, std::int64_t first) {
  const Sizes shape = x.shape();
  return {shape.begin() + x.axis(first), shape.end()};
}

/// The sizes of the axes before `end`.
inline Sizes sizes_before(Value x, std::int64_t end) {
  const Sizes shape = x.shape();
  return {shape.begin(), shape.begin() + (end < 0 ? x.axis(end) : end)};
}

/// PyTorch lets one number stand for every spatial axis.
template <class T>
std::vector<T> per_axis(const std::vector<T>& values, std::int64_t axes) {
  if (values.size() == 1) return std::vector<T>(axes, values.front());
  if (std::ssize(values) != axes) decline("needs one value for each of " + std::to_string(axes) + " spatial axes");
  return values;
}

/// Gives `x` trailing axes of size 1.
inline Value with_trailing_axes(Context& cx, Value x, std::int64_t count) {
  return weave::unsqueeze(cx, x, count_up(x.rank(), x.rank() + count));
}

/// Lets a vector with one element for each channel broadcast against `x`, which is [batch, channels, ...].
inline Value per_channel(Context& cx, Value vector, Value x) {
  return with_trailing_axes(cx, cx.cast(vector, x.dtype()), x.rank() - 2);
}

/// PyTorch's layers take an input without a batch axis, and ONNX's do not.
class BatchAxis {
 public:
  BatchAxis(Value input, std::int64_t spatial_axes) : missing_(input.rank() == spatial_axes + 1) {}
  [[nodiscard]] Value add(Value x) const { return missing_ ? weave::unsqueeze(x.context(), x, {0}) : x; }
  [[nodiscard]] Value remove(Value x) const { return missing_ && x ? weave::squeeze(x.context(), x, {0}) : x; }

 private:
  bool missing_;
};

/// The dtype in which PyTorch accumulates.
inline DType accumulator_of(DType dtype) { return is_floating(dtype) && dtype != f64 ? f32 : dtype; }
inline Value widened(Context& cx, Value x) { return cx.cast(x, accumulator_of(x.dtype())); }

inline Value swap_last_axes(Context& cx, Value x) { return weave::move_axis(cx, x, -1, -2); }
inline Value matmul(Context& cx, Value a, Value b) { return cx.op("MatMul", {a, b}); }
inline Value linear(Context& cx, Value x, Value weight, Value bias) {
  return cx.call("aten::linear", {x, weight, bias});
}
inline Value mean_over(Context& cx, Value x, const Ints& axes, bool keepdim = false) {
  return weave::reduce(cx, "ReduceMean", x, axes, keepdim);
}
inline Value at_least(Context& cx, Value x, const Scalar& low) { return cx.call("aten::clamp", {x, low, Arg()}); }
inline Value at_most(Context& cx, Value x, const Scalar& high) { return cx.call("aten::clamp", {x, Arg(), high}); }
/// Either bound may be none.
inline Value clamped(Context& cx, Value x, const Scalar& low, const Scalar& high) {
  return cx.call("aten::clamp", {x, low, high});
}
inline Value vector_norm(Context& cx, Value x, double order, const Ints& axes, bool keepdim = false) {
  return cx.call("aten::linalg_vector_norm", {x, order, axes, keepdim});
}
/// 0, 1 ... count - 1, as [count, 1].
inline Value iota_column(Context& cx, SymInt count) { return weave::unsqueeze(cx, weave::iota(cx, count), {1}); }

/// For results that only a backward pass reads.
inline void decline_if_used(Context& cx, std::size_t first, std::size_t end) {
  for (std::size_t i = first; i < end; ++i) {
    if (cx.uses_result(i)) decline("result " + std::to_string(i) + " is meant for the backward pass");
  }
}

/// `results`, then none up to `count`.
inline Arg padded_results(Args results, std::size_t count) {
  results.resize(count);
  return Arg::tuple(std::move(results));
}

}  // namespace opweave::common
