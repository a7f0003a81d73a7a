#include "loss.hpp"

#include <cmath>

namespace opweave::quantize {
namespace {

/// More would take time, and hardly change the figures.
constexpr int most_batches = 16;
constexpr double alarming_cosine = 0.9;

struct Agreement {
  double exact = 0;  ///< each is a sum of squares
  double rounded = 0;
  double error = 0;

  /// Where the shapes depend on the data they may differ, and nothing can be said. Masks do not count.
  void add(std::span<const float> exact_values, std::span<const float> rounded_values) {
    constexpr double mask = 1e30;
    for (std::size_t i = 0; exact_values.size() == rounded_values.size() && i < exact_values.size(); ++i) {
      const double a = exact_values[i];
      const double b = rounded_values[i];
      if (!(std::abs(a) < mask)) continue;
      exact += a * a;
      rounded += b * b;
      error += (a - b) * (a - b);
    }
  }
  [[nodiscard]] double cosine() const {
    return rounded == 0 ? 0 : (exact + rounded - error) / (2 * std::sqrt(exact * rounded));
  }
};

}  // namespace

LossMeter::LossMeter(Context& cx, WholeGraph& graph) : cx_(cx), graph_(graph) {
  for (const auto& [name, output] : graph.outputs) {
    if (!output.has_rank()) continue;
    output_names_.push_back(name);
    outputs_.push_back(output);
  }
  if (outputs_.empty()) return;
  if (std::optional<GraphSession> session = graph.open_session(outputs_)) in_float_.emplace(std::move(*session));
}

Value LossMeter::of_layer(Context& at_node, const Layer& layer, const OnnxNode& node, Value quantized) {
  if (in_float_ && quantized && !layer.in_subgraph)
    of_rounding(layer.name, repeat_node(at_node, node.inputs), quantized);
  return quantized;
}

void LossMeter::of_rounding(const std::string& layer, Value exact, Value rounded) {
  layer_names_.push_back(layer);
  pairs_.insert(pairs_.end(), {exact, rounded});
}

void LossMeter::replaced(Value old_tensor, Value new_tensor) {
  std::ranges::replace_if(outputs_, [&](Value output) { return output.same_as(old_tensor); }, new_tensor);
}

void LossMeter::measure() {
  if (!in_float_) return;
  Values tensors = outputs_;
  tensors.insert(tensors.end(), pairs_.begin(), pairs_.end());
  GraphSession quantized = graph_.open_session(tensors).value();
  std::vector<Agreement> of_outputs(outputs_.size());
  std::vector<Agreement> of_layers(layer_names_.size());
  for (int batch = 0; batch < most_batches; ++batch) {
    const auto expected = in_float_->next();
    const auto got = quantized.next();
    if (!expected || !got) break;
    for (std::size_t i = 0; i < of_outputs.size(); ++i) of_outputs[i].add((*expected)[i], (*got)[i]);
    const auto pairs = std::span(*got).subspan(of_outputs.size());
    for (std::size_t i = 0; i < of_layers.size(); ++i) of_layers[i].add(pairs[2 * i], pairs[(2 * i) + 1]);
  }

  for (std::size_t i = 0; i < of_outputs.size(); ++i) {
    const Agreement& output = of_outputs[i];
    if (output.exact == 0) continue;
    graph_.metric("output error", output_names_[i], std::sqrt(output.error / output.exact));
    graph_.metric("output cosine similarity", output_names_[i], output.cosine());
    if (output.cosine() >= alarming_cosine) continue;
    cx_.warn("after quantizing, the output '" + output_names_[i] + "' has a cosine similarity of only " +
             std::to_string(output.cosine()) +
             " with float. Leave the layers with the highest error in float, with --pack-option quantize.exclude=NAME");
  }
  std::map<std::string, double> squares;
  for (std::size_t i = 0; i < of_layers.size(); ++i) {
    if (of_layers[i].exact > 0) squares[layer_names_[i]] += of_layers[i].error / of_layers[i].exact;
  }
  for (const auto& [name, square] : squares) graph_.metric("layer error", name, std::sqrt(square));
}

}  // namespace opweave::quantize
