// How far a model's constants take its values from the size of ordinary activations, which counts as 1.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// The absolute values of the finite elements, other than 0.
struct Magnitude {
  double least = 1;
  double most = 1;

  /// Whether ordinary activations, scaled like this, may overflow float16.
  [[nodiscard]] bool is_huge() const { return most > largest_ordinary; }
  /// Whether all of them lose digits in float16.
  [[nodiscard]] bool is_tiny() const { return most < smallest_normal_half; }
  [[nodiscard]] bool has_tiny() const { return least < smallest_normal_half; }

  static constexpr double largest_ordinary = 4096;  ///< leaves a factor of 16 to the activations
  static constexpr double smallest_normal_half = 0x1p-14;
};

/// An estimate: inputs, and what a layer or a norm gives for ordinary inputs, count as ordinary.
class Magnitudes {
 public:
  explicit Magnitudes(const Model& model);

  /// Of a constant, without the tiny elements that are noise among others. None if it holds only zeros and infinities.
  std::optional<Magnitude> of(const Value* value);
  /// Whether the node reads or gives values outside the range of float16.
  [[nodiscard]] bool exceeds_float16(const Node& node) const { return exceeding_.contains(&node); }
  /// Whether the node adds or clamps to a number that float16 would flush, which then stands in for 0.
  bool has_epsilon(const Node& node);

 private:
  using Estimate = std::optional<Magnitude>;

  void walk(const Graph& graph);
  /// With every element of a constant counted.
  Estimate exactly(const Value* value);
  Estimate result_of(const Node& node);
  Estimate result_of_layer(const Node& node);
  Estimate result_of_bounding(const Node& node);
  bool reads_beyond_float16(const Node& node);

  std::unordered_map<const Value*, Estimate> estimates_;
  std::unordered_set<const Node*> exceeding_;
};

}  // namespace opweave::impl
