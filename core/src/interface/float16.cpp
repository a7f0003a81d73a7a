// Storing and computing float32 as float16.
//
// Only activations change: values that come from a float input or a weight. What is computed from sizes, positions
// and masks alone stays float32, as float16 counts exactly only up to 2048. So does a node whose constants float16
// cannot hold, and the path from a square to its use, which is how a norm is written out.
#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "interface/modules.hpp"
#include "interface/precision.hpp"
#include "support/text.hpp"
#include "target/conformance.hpp"
#include "target/schemas.hpp"
#include "weights/scan.hpp"

namespace opweave::core {
namespace {

constexpr float largest_half = 65504;
constexpr float smallest_normal_half = 0x1p-14F;
/// A finite constant beyond this stands for infinity, as a mask's lowest float does.
constexpr float nearly_infinite = 1e30F;
/// A smaller constant, such as a table of frequencies, is not worth the loss of precision on its own.
constexpr std::int64_t least_weight_elements = 1024;

constexpr std::string_view float32_ops = "BitCast DequantizeLinear DynamicQuantizeLinear QuantizeLinear";
constexpr std::string_view squaring_ops = "Pow ReduceSumSquare";
constexpr std::string_view norm_ops =
    "Add Clip Div Expand Log Max Mul Pow Reciprocal ReduceMean ReduceSum Reshape Sqrt Squeeze Sub Unsqueeze";

bool is_float32(const Value* value) { return value != nullptr && value->type.dtype == f32 && !value->type.sequence; }

float saturated(float number) {
  return std::isfinite(number) && std::abs(number) >= nearly_infinite ? std::copysign(largest_half, number) : number;
}

/// What float16 would do to a float32 constant.
struct Fit {
  bool saturates = false;
  bool spoils = false;
};

Fit fit_of(const Tensor& tensor) {
  constexpr std::int64_t chunk = 1 << 16;
  Fit fit;
  if (tensor.numel() > 1 && !has_finite_above(tensor, largest_half)) return fit;  // as nearly every weight
  std::vector<float> numbers;
  for (std::int64_t first = 0; first < tensor.numel(); first += chunk) {
    numbers.resize(static_cast<std::size_t>(std::min(chunk, tensor.numel() - first)));
    tensor.read(first, std::ssize(numbers), std::as_writable_bytes(std::span(numbers)).data());
    for (const float number : numbers) {
      if (std::abs(number) <= largest_half || !std::isfinite(number)) continue;
      (saturated(number) != number ? fit.saturates : fit.spoils) = true;
    }
  }
  // A tiny number on its own is an epsilon; among others it is noise.
  if (tensor.numel() == 1 && numbers[0] != 0 && std::abs(numbers[0]) < smallest_normal_half) fit.spoils = true;
  return fit;
}

TensorPtr saturated(const Tensor& tensor) {
  std::vector<double> numbers = tensor.reals();
  for (double& number : numbers) number = saturated(static_cast<float>(number));
  return tensor_of_reals(f32, tensor.shape(), numbers);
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
    throw Stop(Diagnostic::bad_interface,
               cat("cannot keep '", name, "' in float32: it is no ONNX operator, module, input or output",
                   suggestion(name, {names.begin(), names.end()})));
  }
}

/// Every float32 value keeps its identity, and is computed by a Cast once something needs it that way.
class Converter {
 public:
  Converter(Model& model, const Target& target, const std::vector<std::string>& kept)
      : model_(model), target_(target), kept_(kept) {}

  void run() {
    Graph& graph = model_.main();
    for (Value*& input : graph.inputs) {
      if (!is_float32(input)) continue;
      State& state = states_[input];
      state.activation = true;
      if (is_kept("inputs") || is_kept(input->name)) continue;
      state.half = replace_input(model_, input, f16);
      state.has_single = false;
    }
    for (Node* node : graph.nodes) convert(*node);
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      Value*& output = graph.outputs[i];
      if (!is_float32(output)) continue;
      output = is_kept("outputs") || is_kept(model_.output_names[i]) ? single(output) : half(output);
    }
    graph.nodes = std::move(nodes_);
  }

 private:
  struct State {
    Value* half = nullptr;
    bool has_single = true;
    bool activation = false;
    bool in_norm = false;
    std::optional<Fit> fit;
    Value* saturated = nullptr;
  };

  [[nodiscard]] bool is_kept(std::string_view name) const { return std::ranges::count(kept_, name) > 0; }

  [[nodiscard]] bool is_kept(const Node& node) const {
    return is_kept(qualified_name(node.domain, node.op)) || std::ranges::any_of(kept_, [&](const std::string& name) {
             return node.origin != nullptr && is_within(node.origin->module_path, name);
           });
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

  Fit fit(const Value* constant) {
    std::optional<Fit>& fit = states_[constant].fit;
    if (!fit) fit = fit_of(*constant->data);
    return *fit;
  }

  /// Also in a node that stays float32, as its result would become an infinity later, and then a NaN.
  void saturate_constants(Node& node) {
    for (Value*& input : node.inputs) {
      if (!is_float32(input) || !input->is_constant() || !fit(input).saturates) continue;
      Value*& replacement = states_[input].saturated;
      if (replacement == nullptr) replacement = model_.add_constant(saturated(*input->data), input->name);
      input = replacement;
    }
    for (Attribute& attribute : node.attributes) {
      auto* tensor = std::get_if<TensorPtr>(&attribute.value);
      if (tensor != nullptr && (*tensor)->dtype() == f32) *tensor = saturated(**tensor);
    }
  }

  bool reads_activation(const Node& node) {
    return std::ranges::any_of(node.inputs, [&](const Value* input) {
      if (input == nullptr || !is_floating(input->type.dtype)) return false;
      if (!input->is_constant()) return states_[input].activation;
      return input->data->numel() >= least_weight_elements || (node.is("Gather") && !input->name.empty());
    });
  }

  /// Where a node stands on the path from a square, or from a constant that float16 spoils, to its use.
  enum class Place : std::uint8_t { off, on, end };

  Place place_in_norm(const Node& node) {
    if (among(node.op, squaring_ops) || (node.is("Mul") && node.inputs[0] == node.inputs[1])) return Place::on;
    bool continues = false;
    bool joins = false;
    for (const Value* input : node.inputs) {
      if (!is_float32(input)) continue;
      if (input->is_constant() && fit(input).spoils) return Place::on;
      continues |= states_[input].in_norm;
      joins |= states_[input].activation && !states_[input].in_norm;
    }
    if (!continues || !among(node.op, norm_ops)) return Place::off;
    return joins ? Place::end : Place::on;
  }

  void convert(Node& node) {
    const bool kept = is_kept(node);
    if (!kept) saturate_constants(node);
    bool activation = reads_activation(node);
    for_each_subgraph(node, [&](const Graph&) { activation = true; });
    const Place place = activation ? place_in_norm(node) : Place::off;
    for (const Value* output : node.outputs) {
      states_[output].activation = activation;
      states_[output].in_norm = place == Place::on;
    }
    const bool any_dtype = node.is("Shape") || node.is("Size");
    if (any_dtype && !states_[node.inputs[0]].has_single) {
      node.inputs[0] = half(node.inputs[0]);
    } else if (any_dtype || !activation || kept || place != Place::off || !run_in_float16(node)) {
      run_in_float32(node);
    }
    nodes_.push_back(&node);
  }

  /// Subgraphs stay as they are, with what they read from outside.
  void run_in_float32(const Node& node) {
    for (Value* input : node.inputs) {
      if (input != nullptr) single(input);
    }
    for_each_subgraph(node, [&](const Graph& graph) {
      for (const Node* inner : graph.nodes) run_in_float32(*inner);
      for (Value* output : graph.outputs) single(output);
    });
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
    const OperatorForm* form = target_.form(node.domain, node.op);
    if (form == nullptr || among(node.op, float32_ops) || form->attribute("dtype") != nullptr) return std::nullopt;
    Node trial = node;
    std::set<std::string_view> variables;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const Formal& formal = *form->input(i);
      if (formal.heterogeneous || formal.sequences.bits != 0) return std::nullopt;
      if (!is_float32(node.inputs[i]) || !formal.tensors.has(f16) || (node.is("Resize") && i > 0)) continue;
      trial.inputs[i] = node.inputs[i]->is_constant() ? half(node.inputs[i]) : retyped(model_, *node.inputs[i], f16);
      variables.insert(formal.type_variable);
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const Formal& formal = *form->output(i);
      if (formal.heterogeneous || node.outputs[i]->type.sequence) return std::nullopt;
      if (is_float32(node.outputs[i]) && variables.contains(formal.type_variable)) {
        trial.outputs[i] = retyped(model_, *node.outputs[i], f16);
      }
    }
    if (structural_misfit(trial, trial.outputs.size(), *form, target_.opset()) ||
        mistyped_value(trial, *form) != nullptr || target_.check_profile(trial)) {
      return std::nullopt;
    }
    return trial;
  }

  Model& model_;
  const Target& target_;
  const std::vector<std::string>& kept_;
  std::unordered_map<const Value*, State> states_;
  std::vector<Node*> nodes_;
};

}  // namespace

void convert_to_float16(Model& model, const Target& target, const std::vector<std::string>& kept) {
  validate_names(model, kept);
  Converter(model, target, kept).run();
}

}  // namespace opweave::core
