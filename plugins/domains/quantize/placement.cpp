#include "placement.hpp"

#include <ranges>

namespace opweave::quantize {
namespace {

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::count(ops, op) > 0;
}

/// Its result holds only elements of its first input.
bool keeps_levels(const OnnxNode& node) {
  return is_among(node.op, {"Flatten", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze"});
}

/// The activations that a node without weights would read as integers. None if runtimes have no such kernel.
Values integer_inputs(const OnnxNode& node) {
  if (node.outputs.size() != 1 || !node.outputs[0] || node.outputs[0].dtype() != f32 || !node.outputs[0].has_rank())
    return {};
  if (keeps_levels(node)) return {node.inputs[0]};
  return is_among(node.op, {"Add", "Concat", "GlobalAveragePool"}) ? node.inputs : Values();
}

/// An integer kernel applies a Relu or a Clip as it saturates, so the pair goes after those. `outer` has the results of
/// the main graph's nodes.
Value after_clipping(Context& cx, Value tensor, const std::set<std::int64_t>& outer) {
  const std::vector<OnnxNode> uses = cx.uses(tensor);
  const bool clips = uses.size() == 1 && is_among(uses[0].op, {"Clip", "Relu"}) && uses[0].inputs[0].same_as(tensor);
  return clips && outer.contains(id_of(uses[0].outputs[0])) ? uses[0].outputs[0] : tensor;
}

}  // namespace

Placement::Placement(Context& cx, const WholeGraph& graph, Layers& layers) {
  for (const Layer& layer : layers.all()) {
    const Value input = layer.node.inputs[0];
    if (layer.kind != Layer::Kind::embedding) activations[id_of(input)] = {input, false, true, layer.name};
  }
  std::set<std::int64_t> outer;
  for (const OnnxNode& node : graph.nodes) outer.insert(id_of(node.outputs.at(0)));
  const auto result_of = [&](const OnnxNode& node) {
    return keeps_levels(node) ? node.outputs[0] : after_clipping(cx, node.outputs[0], outer);
  };

  // Only what leads to a further layer is worth its rounding. The boxes and scores that a detector joins at its end,
  // for example, would have to share one scale.
  std::set<std::int64_t> leads_to_layer;
  for (const auto& [id, activation] : activations) leads_to_layer.insert(id);
  for (const OnnxNode& node : graph.nodes | std::views::reverse) {
    const Values inputs = integer_inputs(node);
    if (inputs.empty() || !leads_to_layer.contains(id_of(result_of(node)))) continue;
    for (const Value input : inputs) leads_to_layer.insert(id_of(input));
  }

  const auto produce = [&](Value tensor, Value measured, const std::string& layer) {
    Activation& activation = activations[id_of(tensor)];
    activation = {measured, true, activation.may_clip, layer};
  };
  const auto is_rounded = [&](Value input) { return activations.contains(id_of(input)); };
  const auto is_produced = [&](Value input) { return activations.at(id_of(input)).is_produced; };
  for (const OnnxNode& node : graph.nodes) {
    // The kernels of linear layers can give floats, and those of convolutions cannot.
    if (const Layer* layer = layers.of(node); layer != nullptr && node.op == "Conv")
      produce(result_of(node), result_of(node), layer->name);
    const Values inputs = integer_inputs(node);
    if (inputs.empty() || !leads_to_layer.contains(id_of(result_of(node))) || layers.excludes(node) ||
        !std::ranges::all_of(inputs, is_rounded) || std::ranges::none_of(inputs, is_produced)) {
      continue;
    }
    for (const Value input : inputs) activations.at(id_of(input)).may_clip = true;
    integer_nodes.insert(id_of(node.outputs[0]));
    const Activation& first = activations.at(id_of(inputs[0]));
    const std::string module = module_of(node.outputs[0]);
    produce(result_of(node), keeps_levels(node) ? first.measured : result_of(node),
            module.empty() ? first.layer : module);
  }
  for (const auto& [name, output] : graph.outputs) {
    if (is_rounded(output)) activations.at(id_of(activations.at(id_of(output)).measured)).may_clip = false;
  }
}

}  // namespace opweave::quantize
