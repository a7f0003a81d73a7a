// Kernels approximate Sigmoid and Tanh to within 1e-7, which may exceed 1 and leaves no digits to a result near 0.
// Softmax flushes its smallest results. None of that shows, unless a logarithm, a root or a division follows.
#include <algorithm>
#include <ranges>

#include "exporter/passes/onnx/workarounds/editor.hpp"
#include "ir/builder/simplify/simplify.hpp"
#include "ir/legality/conformance.hpp"
#include "ir/onnx/operands.hpp"
#include "ir/onnx/traits.hpp"

namespace opweave::impl::workarounds {
namespace {

/// How much of an error near 0 or 1 the readers of a value bring out.
enum class Exposure : std::uint8_t { none, ratio, logarithm };

Exposure own_exposure(const Node& node, std::size_t input) {
  if (!node.domain.empty()) return Exposure::none;
  if (node.is("Log")) return Exposure::logarithm;
  const bool root = node.is("Pow") && input == 0 && only_element(node.inputs[1]).value_or(0) < 1;
  const bool steep = root || (node.is("Div") && input == 1) || among(node.op, "Acos Asin Atanh Reciprocal Sqrt");
  return steep ? Exposure::ratio : Exposure::none;
}

bool passes_on(const Node& node) {
  // The mean of squares is a norm's, in which small elements do not count.
  if (node.is("ReduceMean") && made_by(node.inputs[0], "Pow") != nullptr) return false;
  return is_broadcasting(node) || is_reshape(node) ||
         (node.domain.empty() && has_trait(node.op, Trait::keeps_small_values));
}

/// By id, the values that are made of a Sigmoid's results. In a ratio of two of them, both may be tiny.
std::vector<bool> made_of_sigmoids(const Model& model) {
  std::vector<bool> made(model.values.size());
  for_each_node(model.main(), [&](const Node& node) {
    const auto is_made = [&](const Value* input) { return input != nullptr && made[input->id]; };
    if (node.is("Sigmoid") || (passes_on(node) && std::ranges::any_of(node.inputs, is_made))) {
      if (node.outputs[0] != nullptr) made[node.outputs[0]->id] = true;
    }
  });
  return made;
}

void expose(const Graph& graph, std::vector<Exposure>& exposures) {
  for (const Node* node : graph.nodes | std::views::reverse) {
    Exposure later = Exposure::none;
    for (const Value* output : node->outputs) {
      if (output != nullptr) later = std::max(later, exposures[output->id]);
    }
    for_each_subgraph(*node, [&](const Graph& inner) {
      for (const Value* output : inner.outputs) exposures[output->id] = std::max(exposures[output->id], later);
      expose(inner, exposures);
    });
    if (later != Exposure::none && !passes_on(*node)) later = Exposure::none;
    for (std::size_t i = 0; i < node->inputs.size(); ++i) {
      const Value* input = node->inputs[i];
      if (input == nullptr || !is_floating(input->type.dtype)) continue;
      exposures[input->id] = std::max({exposures[input->id], later, own_exposure(*node, i)});
    }
  }
}

Value* exact_sigmoid(Editor& editor, Value* x) {
  Builder& builder = editor.builder;
  const DType wide = promote(x->type.dtype, f32);
  Value* odds = builder.op("Exp", {builder.op("Neg", {builder.cast(x, wide)})});
  return builder.cast(builder.op("Reciprocal", {builder.op("Add", {odds, editor.number(1, wide)})}), x->type.dtype);
}

Value* exact_tanh(Editor& editor, Value* x) {
  Builder& builder = editor.builder;
  const DType dtype = x->type.dtype;
  const Builder::Mark mark = builder.mark();
  try {
    return builder.cast(builder.op("Tanh", {builder.cast(x, f64)}), dtype);
  } catch (const Decline&) {
    builder.roll_back(mark);
    Value* below_one = builder.op("Min", {builder.op("Tanh", {x}), editor.number(1, dtype)});
    return builder.op("Max", {below_one, editor.number(-1, dtype)});
  }
}

}  // namespace

void compute_tails_exactly(Editor& editor) {
  std::vector<Exposure> exposures(editor.model.values.size(), Exposure::none);
  const std::vector<bool> probabilities = made_of_sigmoids(editor.model);
  for_each_node(editor.model.main(), [&](const Node& node) {
    if (node.is("Div") && probabilities[node.inputs[1]->id]) exposures[node.inputs[0]->id] = Exposure::ratio;
  });
  expose(editor.model.main(), exposures);
  editor.each_node([&](const Node& node) -> Values {
    if (!node.is("Sigmoid") && !node.is("Tanh") && !node.is("Softmax")) return {};
    Value* x = node.inputs[0];
    const Exposure exposure = exposures[node.outputs[0]->id];
    if (exposure == Exposure::none) return {};
    if (node.is("Sigmoid")) return {exact_sigmoid(editor, x)};
    if (x->type.dtype != f32) return {};
    if (node.is("Tanh")) return {exact_tanh(editor, x)};
    if (exposure != Exposure::logarithm) return {};
    return {editor.builder.op("Exp", {editor.builder.op("LogSoftmax", {x}, node.attributes)})};
  });
}

}  // namespace opweave::impl::workarounds
