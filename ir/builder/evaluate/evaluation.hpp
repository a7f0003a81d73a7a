// What the evaluators of constant nodes share.
#pragma once

#include <initializer_list>
#include <unordered_map>
#include <utility>

#include "ir/onnx/graph.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl::evaluation {

using Integers = std::vector<std::int64_t>;
using Reals = std::vector<double>;

/// A node whose inputs are constants.
struct Evaluation {
  const Node& node;
  DType dtype;  ///< of the first output
  Shape shape;  ///< the same; empty for an operator whose result's size depends on data

  [[nodiscard]] const TensorPtr& input(std::size_t index) const { return node.inputs[index]->data; }
  [[nodiscard]] std::size_t axis(std::int64_t fallback, std::size_t rank) const {
    return axis_of(node, node.integer("axis", fallback), rank);
  }
  [[nodiscard]] TensorPtr result(const Integers& values) const { return tensor_of_integers(dtype, shape, values); }
  [[nodiscard]] TensorPtr result(const Reals& values) const { return tensor_of_reals(dtype, shape, values); }
};

/// Gives the node's only output, or null if it cannot.
using Evaluator = TensorPtr (*)(const Evaluation&);

template <Evaluator OnReals, Evaluator OnIntegers>
TensorPtr by_dtype(const Evaluation& in) {
  return is_floating(in.input(0)->dtype()) ? OnReals(in) : OnIntegers(in);
}

struct Evaluators {
  std::unordered_map<std::string_view, Evaluator> by_op;

  void add(std::initializer_list<std::string_view> ops, Evaluator evaluator) {
    for (const std::string_view op : ops) by_op.emplace(op, evaluator);
  }
};

void add_arithmetic(Evaluators& evaluators);
void add_movement(Evaluators& evaluators);
void add_reductions(Evaluators& evaluators);

std::int64_t count_of(const Shape& shape);
Shape strides_of(const Shape& shape);
/// For each position of `shape` in row-major order, the sum of its coordinates times `strides`.
Integers offsets_of(const Shape& shape, const Shape& strides);
/// For each position of `to`, the offset of the element of `from` that broadcasts to it.
Integers broadcast_offsets(const Shape& from, const Shape& to);

/// Floats are computed as doubles, and all else as int64.
template <class T>
std::vector<T> elements_of(const Tensor& tensor) {
  if constexpr (std::is_floating_point_v<T>) {
    return tensor.reals();
  } else {
    return tensor.integers();
  }
}

// Integers wrap around, as they do in a runtime.
inline double plus(double a, double b) { return a + b; }
inline double times(double a, double b) { return a * b; }
inline std::int64_t plus(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
}
inline std::int64_t times(std::int64_t a, std::int64_t b) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(a) * static_cast<std::uint64_t>(b));
}

}  // namespace opweave::impl::evaluation
