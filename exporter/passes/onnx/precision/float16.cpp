// Storing and computing float32 as float16.
//
// Only activations change: values that come from a float input or a weight. What is computed from sizes, positions
// and masks alone stays float32, as float16 counts exactly only up to 2048. So do values that constants take out of its
// range, states that accumulate, and the path from a square or a sum to its use, which is how a norm is written out.
#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "exporter/passes/onnx/precision/magnitudes.hpp"
#include "exporter/passes/onnx/precision/precision.hpp"
#include "ir/legality/conformance.hpp"
#include "ir/legality/schemas.hpp"
#include "ir/onnx/traits.hpp"
#include "support/modules.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// A smaller constant, such as a table of frequencies, is not worth the loss of precision on its own.
constexpr std::int64_t least_weight_elements = 1024;

bool is_float32(const Value* value) { return value != nullptr && value->type.dtype == f32 && !value->type.sequence; }

/// The values by which a state is scaled and added to until it is its own next value. In float16 a running total would
/// stop growing at 2048 times its step, and overflow at 65504.
std::unordered_set<const Value*> accumulated_values(const Model& model) {
  const Graph& graph = model.main();
  std::unordered_set<const Value*> carried;
  for (const auto& [state, output] : model.updates) {
    if (is_float32(state) && state->data) carried.insert(state);
  }
  const auto is_carried = [&](const Value* value) { return carried.contains(value); };
  for (const Node* node : graph.nodes) {
    if (std::ranges::any_of(node->inputs, is_carried) && has_trait(node->op, Trait::arithmetic)) {
      carried.insert(node->outputs[0]);
    }
  }
  std::unordered_set<const Value*> accumulated;
  for (const auto& [state, output] : model.updates) {
    if (is_carried(graph.outputs[output])) accumulated.insert(graph.outputs[output]);
  }
  for (const Node* node : graph.nodes | std::views::reverse) {
    if (!accumulated.contains(node->outputs[0])) continue;
    std::ranges::copy_if(node->inputs, std::inserter(accumulated, accumulated.end()), is_carried);
  }
  return accumulated;
}

void validate_names(const Model& model, const std::vector<std::string>& kept) {
  std::set<std::string> names;
  for (const Origin& origin : model.origins) add_modules(names, origin.module_path);
  names.insert({"inputs", "outputs"});
  for (std::string& op : operator_names()) names.insert(std::move(op));
  for (const Node* node : model.main().nodes) names.insert(qualified_name(node->domain, node->op));
  for (const Value* input : model.main().inputs) names.insert(input->name);
  names.insert(model.output_names.begin(), model.output_names.end());
  for (const std::string& name : kept) {
    if (names.contains(name)) continue;
    throw ExportError(Diagnostic::bad_interface,
                      cat("cannot keep '", name, "' in float32: it is no ONNX operator, module, input or output",
                          suggestion(name, {names.begin(), names.end()})));
  }
}

/// Every float32 value keeps its identity, and is computed by a Cast once something needs it that way.
class Converter {
 public:
  Converter(Model& model, const Target& target, const std::vector<std::string>& kept)
      : model_(model), target_(target), kept_(kept), magnitudes_(model), accumulated_(accumulated_values(model)) {}

  std::vector<Problem> run() {
    Graph& graph = model_.main();
    choose_ports();
    for (Value*& input : graph.inputs) {
      if (!is_float32(input)) continue;
      State& state = states_[input];
      state.activation = true;
      state.in_norm = accumulated_.contains(input);
      if (single_inputs_.contains(input)) continue;
      state.half = replace_input(model_, input, f16);
      state.has_single = false;
    }
    for (Node* node : graph.nodes) convert(*node);
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      Value*& output = graph.outputs[i];
      if (is_float32(output)) output = single_outputs_.contains(i) ? single(output) : half(output);
    }
    graph.nodes = std::move(nodes_);
    return std::move(warnings_);
  }

 private:
  struct State {
    Value* half = nullptr;
    bool has_single = true;
    bool activation = false;
    bool in_norm = false;
  };

  [[nodiscard]] bool is_kept(std::string_view name) const { return std::ranges::count(kept_, name) > 0; }

  [[nodiscard]] bool is_kept(const Node& node) const {
    return is_kept(qualified_name(node.domain, node.op)) || std::ranges::any_of(kept_, [&](const std::string& name) {
             return node.origin != nullptr && is_within(node.origin->module_path, name);
           });
  }

  bool is_out_of_range(const Value* port) {
    constexpr double flushed = 0x1p-20;  // four bits are left
    const std::optional<Magnitude> magnitude = is_float32(port) ? magnitudes_.of(port) : std::nullopt;
    return magnitude && (magnitude->is_huge() || magnitude->most < flushed);
  }

  void warn(const std::string& ports, std::string_view name, std::string_view why) {
    warnings_.push_back({.id = Diagnostic::rule_warning,
                         .severity = Severity::warning,
                         .message = cat(ports, " float32: ", why),
                         .next_steps = {cat("--keep-float32 ", name, " accepts this")}});
  }

  /// Decides which inputs and outputs stay float32. A state and its next value always have one dtype.
  void choose_ports() {
    constexpr std::string_view out_of_range = "its values may pass 65504, or be too small for float16";
    const Graph& graph = model_.main();
    for (const Value* input : graph.inputs) {
      if (is_kept("inputs") || is_kept(input->name)) single_inputs_.insert(input);
    }
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      if (is_kept("outputs") || is_kept(model_.output_names[i])) single_outputs_.insert(i);
    }
    for (const auto& [state, index] : model_.updates) {
      const Value* next = graph.outputs[index];
      if (!single_inputs_.contains(state) && !single_outputs_.contains(index)) {
        const bool accumulates = accumulated_.contains(next);
        if (!accumulates && !is_out_of_range(state) && !is_out_of_range(next)) continue;
        warn(cat("the input '", state->name, "' and the output '", model_.output_names[index], "' stay"), state->name,
             accumulates ? "a running total would lose its steps in float16, and overflow at 65504" : out_of_range);
      }
      single_inputs_.insert(state);
      single_outputs_.insert(index);
    }
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      if (!is_out_of_range(graph.outputs[i]) || !single_outputs_.insert(i).second) continue;
      warn(cat("the output '", model_.output_names[i], "' stays"), model_.output_names[i], out_of_range);
    }
  }

  Value* single(Value* value) {
    State& state = states_[value];
    if (!std::exchange(state.has_single, true)) append_cast(model_, nodes_, state.half, value);
    return value;
  }

  Value* half(Value* value) {
    State& state = states_[value];
    if (state.half != nullptr) return state.half;
    if (value->is_constant()) return state.half = model_.add_constant(converted(value->data, f16), value->name);
    state.half = retyped(model_, *value, f16);
    append_cast(model_, nodes_, value, state.half);
    return state.half;
  }

  bool reads_activation(const Node& node) {
    return std::ranges::any_of(node.inputs, [&](const Value* input) {
      if (input == nullptr || !is_floating(input->type.dtype)) return false;
      if (!input->is_constant()) return states_[input].activation;
      return input->data->numel() >= least_weight_elements || (node.is("Gather") && !input->name.empty());
    });
  }

  /// Where a node stands on the path from a square, a sum, a size or an epsilon to its use.
  enum class Place : std::uint8_t { off, on, end };

  Place place_in_norm(const Node& node) {
    const bool squares = node.is("Mul") && node.inputs[0] == node.inputs[1];
    const bool counts = node.is("Cast") && node.inputs[0]->sizes;
    if (squares || counts || has_trait(node.op, Trait::changes_magnitude) || magnitudes_.has_epsilon(node) ||
        accumulated_.contains(node.outputs[0])) {
      return Place::on;
    }
    bool continues = false;
    bool joins = false;
    for (const Value* input : node.inputs) {
      if (!is_float32(input)) continue;
      continues |= states_[input].in_norm;
      joins |= states_[input].activation && !states_[input].in_norm;
    }
    if (!continues || !has_trait(node.op, Trait::part_of_norm)) return Place::off;
    return joins ? Place::end : Place::on;
  }

  void convert(Node& node) {
    const bool kept = is_kept(node) || magnitudes_.exceeds_float16(node);
    bool activation = reads_activation(node);
    for_each_subgraph(node, [&](const Graph&) { activation = true; });
    const Place place = place_in_norm(node);
    for (const Value* output : node.outputs) {
      states_[output].activation = activation;
      states_[output].in_norm = place == Place::on;
    }
    const bool any_dtype = node.is("Shape") || node.is("Size");
    if (any_dtype && !states_[node.inputs[0]].has_single) {
      node.inputs[0] = half(node.inputs[0]);
    } else if (any_dtype || !activation || kept || place != Place::off || !run_in_float16(node)) {
      run_in_float32(node, is_kept(node));
    }
    nodes_.push_back(&node);
  }

  /// In a subgraph only the nodes that read a weight change, unless the node is kept. What a loop carries from one
  /// iteration to the next, and the iterations of the rules' own numerics, need float32.
  void run_in_float32(const Node& node, bool kept) {
    for (Value* input : node.inputs) {
      if (input != nullptr) single(input);
    }
    for (const Attribute& attribute : node.attributes) {
      Graph* const* graph = std::get_if<Graph*>(&attribute.value);
      if (graph == nullptr) continue;
      std::vector<Node*> nodes;
      for (Node* inner : (*graph)->nodes) {
        run_in_float32(*inner, kept || is_kept(*inner));
        if (kept || !run_between_casts(*inner, **graph, nodes)) nodes.push_back(inner);
      }
      (*graph)->nodes = std::move(nodes);
      for (Value* output : (*graph)->outputs) single(output);
    }
  }

  /// Appends a layer or a lookup of a subgraph in float16, with casts from and to float32. False for any other node.
  bool run_between_casts(Node& node, Graph& graph, std::vector<Node*>& nodes) {
    const auto is_weight = [](const Value* input) {
      return is_float32(input) && input->is_constant() && input->data->numel() >= least_weight_elements;
    };
    const bool is_layer = has_trait(node.op, Trait::product) || (node.is("Gather") && !node.inputs[0]->name.empty());
    if (!is_layer || std::ranges::none_of(node.inputs, is_weight) || is_kept(node) || magnitudes_.exceeds_float16(node))
      return false;
    const std::optional<Node> trial = in_float16(node);
    if (!trial) return false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      Value* narrow = trial->inputs[i];
      if (narrow != node.inputs[i] && !narrow->is_constant()) {
        narrow->graph = &graph;
        append_cast(model_, nodes, node.inputs[i], narrow);
      }
      node.inputs[i] = narrow;
    }
    nodes.push_back(&node);
    Value* wide = std::exchange(node.outputs[0], trial->outputs[0]);
    node.outputs[0]->graph = &graph;
    node.outputs[0]->producer = &node;
    if (wide != node.outputs[0]) append_cast(model_, nodes, node.outputs[0], wide);
    return true;
  }

  /// False if the node or the target does not allow it.
  bool run_in_float16(Node& node) {
    const std::optional<Node> trial = in_float16(node);
    if (!trial) return false;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_float32(node.inputs[i])) continue;
      node.inputs[i] = is_float32(trial->inputs[i]) ? single(node.inputs[i]) : half(node.inputs[i]);
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (trial->outputs[i] == node.outputs[i]) continue;
      State& state = states_[node.outputs[i]];
      state.has_single = false;
      state.half = node.outputs[i] = trial->outputs[i];
      state.half->producer = &node;
    }
    return true;
  }

  /// A copy of `node` with new values in the place of those that would change, if the target takes it.
  std::optional<Node> in_float16(const Node& node) {
    const OperatorSchema* schema = target_.schema(node.domain, node.op);
    if (schema == nullptr || has_trait(node.op, Trait::needs_float32) || schema->attribute("dtype") != nullptr)
      return std::nullopt;
    Node trial = node;
    std::set<std::string_view> variables;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Formal& formal = *schema->input(i);
      if (formal.heterogeneous || formal.sequences.bits != 0) return std::nullopt;
      if (!is_float32(node.inputs[i]) || !formal.tensors.has(f16) || (node.is("Resize") && i > 0)) continue;
      trial.inputs[i] = node.inputs[i]->is_constant() ? half(node.inputs[i]) : retyped(model_, *node.inputs[i], f16);
      variables.insert(formal.type_variable);
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Formal& formal = *schema->output(i);
      if (formal.heterogeneous || node.outputs[i]->type.sequence) return std::nullopt;
      if (is_float32(node.outputs[i]) && variables.contains(formal.type_variable)) {
        trial.outputs[i] = retyped(model_, *node.outputs[i], f16);
      }
    }
    if (structural_mismatch(trial, trial.outputs.size(), *schema, target_.opset()) ||
        mistyped_value(trial, *schema) != nullptr || target_.check_profile(trial)) {
      return std::nullopt;
    }
    return trial;
  }

  Model& model_;
  const Target& target_;
  const std::vector<std::string>& kept_;
  Magnitudes magnitudes_;
  const std::unordered_set<const Value*> accumulated_;
  std::unordered_set<const Value*> single_inputs_;
  std::unordered_set<std::size_t> single_outputs_;
  std::vector<Problem> warnings_;
  std::unordered_map<const Value*, State> states_;
  std::vector<Node*> nodes_;
};

}  // namespace

bool convert_to_float16(Model& model, PassContext& cx) {
  if (!cx.config.float16) return false;
  validate_names(model, cx.config.keep_float32);
  std::ranges::move(Converter(model, cx.target, cx.config.keep_float32).run(), std::back_inserter(cx.problems));
  return true;
}

}  // namespace opweave::impl
