// Measures on the calibration data what quantizing has cost. Without data it does nothing.
#pragma once

#include "layers.hpp"

namespace opweave::quantize {

class LossMeter {
 public:
  /// Before the graph is changed.
  LossMeter(Context& cx, WholeGraph& graph);

  /// Has the current node compute its float result too, from the same inputs, to compare `quantized` with. It returns
  /// `quantized`, which may be false.
  Value of_layer(Context& at_node, const Layer& layer, const OnnxNode& node, Value quantized);
  /// Counts the difference against a layer.
  void of_rounding(const std::string& layer, Value exact, Value rounded);
  void replaced(Value old_tensor, Value new_tensor);
  /// After the graph is changed. Reports each output's agreement with float, and each layer's own error.
  void measure();

 private:
  Context& cx_;
  WholeGraph& graph_;
  std::vector<std::string> output_names_;
  Values outputs_;
  std::optional<GraphSession> in_float_;
  std::vector<std::string> layer_names_;
  /// For each of those names, the exact tensor and then the quantized one.
  Values pairs_;
};

}  // namespace opweave::quantize
