// Walks against the flow of data: what is needed, and where the sign of a zero matters.
#include <algorithm>

#include "exporter/passes/onnx/optimize/optimizer.hpp"

namespace opweave::impl::optimizer {
namespace {

using Marks = std::vector<bool>;

void mark(const std::vector<Value*>& values, Marks& marks) {
  for (const Value* value : values) {
    if (value != nullptr) marks[value->id] = true;
  }
}

bool any_marked(const std::vector<Value*>& values, const Marks& marks) {
  return std::ranges::any_of(values, [&](const Value* value) { return value != nullptr && marks[value->id]; });
}

/// Drops the unread outputs from `first` on, each with the output of the subgraphs that is `shift` places further.
void drop_results(Node& node, std::size_t first, std::ptrdiff_t shift, const Marks& live) {
  for (auto i = std::ssize(node.outputs); i-- > static_cast<std::ptrdiff_t>(first);) {
    if (live[node.outputs[i]->id]) continue;
    node.outputs.erase(node.outputs.begin() + i);
    for_each_subgraph(node, [&](Graph& graph) { graph.outputs.erase(graph.outputs.begin() + i + shift); });
  }
}

void drop_outputs(Node& node, const Marks& live) {
  if (node.is("If")) drop_results(node, 0, 0, live);
  if (node.is("Loop")) drop_results(node, std::max<std::size_t>(node.inputs.size(), 2) - 2, 1, live);
  // For others, such as BatchNormalization, the number of outputs is part of the meaning.
  if (has_trait(node, Trait::optional_outputs)) {
    while (node.outputs.back() == nullptr || !live[node.outputs.back()->id]) node.outputs.pop_back();
  }
}

bool is_zeros(const Value* value) {
  const Node* node = value->producer;
  if (node == nullptr) return only_element(value) == 0.0;
  const bool pads_zeros =
      node->is("Pad") && real_of(*node, "value", 0) == 0 && (node->input(2) == nullptr || is_zeros(node->inputs[2]));
  return (pads_zeros || is_reshape(*node) || has_trait(*node, Trait::rearranges)) && is_zeros(node->inputs[0]);
}

/// A recurrent layer that is given no state starts from zeros.
void drop_zero_states(Node& node) {
  constexpr std::size_t first_state = 5;
  if (!has_trait(node, Trait::recurrent) || node.inputs.size() > first_state + 2) return;
  while (node.inputs.back() == nullptr || (node.inputs.size() > first_state && is_zeros(node.inputs.back())))
    node.inputs.pop_back();
}

bool drop_dead(Graph& graph, Marks& live) {
  mark(graph.outputs, live);
  bool changed = false;
  std::vector<Node*> kept;
  for (auto next = graph.nodes.rbegin(); next != graph.nodes.rend(); ++next) {
    Node& node = **next;
    if (node.checks) live[node.outputs.front()->id] = true;
    if (!any_marked(node.outputs, live)) continue;
    const std::size_t operands = node.inputs.size() + node.outputs.size();
    if (node.outputs.size() > 1) drop_outputs(node, live);
    drop_zero_states(node);
    changed = changed || node.inputs.size() + node.outputs.size() < operands;
    for_each_subgraph(node, [&](Graph& inner) { changed = drop_dead(inner, live) || changed; });
    mark(node.inputs, live);
    kept.push_back(&node);
  }
  changed = changed || kept.size() < graph.nodes.size();
  graph.nodes.assign(kept.rbegin(), kept.rend());
  return changed;
}

void mark_zero_signs(const Graph& graph, Marks& matters) {
  if (graph.parent != nullptr) mark(graph.outputs, matters);
  for (auto next = graph.nodes.rbegin(); next != graph.nodes.rend(); ++next) {
    const Node& node = **next;
    bool opaque = !node.domain.empty();
    for_each_subgraph(node, [&](const Graph& inner) {
      mark_zero_signs(inner, matters);
      opaque = true;
    });
    // These tell the two zeros apart, by the sign of an infinity or by their bits.
    if (node.is("Div")) matters[node.inputs[1]->id] = true;
    const bool reveals =
        node.is("BitCast") || node.is("Reciprocal") || (node.is("Pow") && !(only_element(node.inputs[1]) >= 0.0));
    const bool erases = has_trait(node, Trait::hides_sign_of_zero);
    if (opaque || reveals || (!erases && any_marked(node.outputs, matters))) mark(node.inputs, matters);
  }
}

}  // namespace

std::vector<bool> zero_sign_matters(const Model& model) {
  Marks matters(model.values.size(), false);
  mark_zero_signs(model.main(), matters);
  return matters;
}

}  // namespace opweave::impl::optimizer

namespace opweave::impl {

bool eliminate_dead_code(Model& model, PassContext& /*cx*/) {
  optimizer::Marks live(model.values.size(), false);
  return optimizer::drop_dead(model.main(), live);
}

}  // namespace opweave::impl
