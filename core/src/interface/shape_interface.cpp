// The names, dtypes, outputs and metadata that a model shows to the outside.
#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "graph/builder.hpp"
#include "graph/functions.hpp"
#include "interface/interface.hpp"
#include "interface/precision.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

using Names = std::vector<std::string>;

[[noreturn]] void reject(const std::string& message) { throw Stop(Diagnostic::bad_interface, message); }

/// `key` is a name or a position; `kind` is "input" or "output".
std::size_t position_of(const std::string& key, const Names& names, std::string_view kind) {
  if (const auto found = std::ranges::find(names, key); found != names.end()) {
    return static_cast<std::size_t>(found - names.begin());
  }
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (key == cat(i)) return i;
  }
  reject(cat("cannot rename the ", kind, " '", key, "': the model's ", kind, "s are ",
             names.empty() ? "none" : join(names, ", "), suggestion(key, names)));
}

/// All at once, so that two names can be swapped.
Names renamed(const Names& names, const std::map<std::string, std::string>& changes, std::string_view kind) {
  Names result = names;
  std::set<std::size_t> changed;
  for (const auto& [key, name] : changes) {
    const std::size_t position = position_of(key, names, kind);
    if (name.empty()) reject(cat("the new name of the ", kind, " ", names[position], " is empty"));
    if (!changed.insert(position).second) reject(cat("the ", kind, " ", names[position], " is renamed twice"));
    result[position] = name;
  }
  return result;
}

/// Such as "output_1", which only numbers an output.
bool is_default_name(std::string_view name) {
  constexpr std::string_view stem = "output_";
  return name.starts_with(stem) && name.find_first_not_of("0123456789", stem.size()) == std::string_view::npos;
}

void rename_ports(Model& model, const Config& config) {
  if (config.rename_inputs.empty() && config.rename_outputs.empty()) return;
  const std::vector<Value*>& inputs = model.main().inputs;
  Names names;
  for (const Value* input : inputs) names.push_back(input->name);
  names = renamed(names, config.rename_inputs, "input");
  for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i]->name = names[i];
  const Names before = std::exchange(model.output_names, renamed(model.output_names, config.rename_outputs, "output"));
  names.insert(names.end(), model.output_names.begin(), model.output_names.end());

  // A default name gives way to one that the user chose.
  std::set<std::size_t> chosen;
  for (const auto& [key, name] : config.rename_outputs) chosen.insert(position_of(key, before, "output"));
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (chosen.contains(i) || !is_default_name(before[i])) continue;
    std::string& name = names[inputs.size() + i];
    while (std::ranges::count(names, name) > 1) name += '_';
    model.output_names[i] = name;
  }

  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end()) {
    reject(cat("two of the inputs and outputs would be named '", *twice, "'"));
  }
}

/// ONNX requires the dtype of each of a model's outputs, and the rank of each that is a tensor.
void require_typed_outputs(const Model& model) {
  const auto invalid = [](const auto&... parts) { return Stop(Diagnostic::profile_violation, cat(parts...)); };
  if (model.main().outputs.empty()) throw invalid("the program returns no tensor, and an ONNX model needs an output");
  for (std::size_t i = 0; i < model.main().outputs.size(); ++i) {
    const Type& type = model.main().outputs[i]->type;
    if (type.dtype != undefined && (type.dims || type.sequence)) continue;
    throw invalid("the ", type.dtype == undefined ? "dtype" : "rank", " of the output '", model.output_names[i],
                  "' is not known before the model runs, and ONNX requires it; return one dtype and one number of "
                  "dimensions on every path, or fix the sizes that decide it with --shape");
  }
}

/// Appends a node to `graph` that gives `value` a second name.
Value* copy_into(Graph& graph, Value* value, Builder& builder) {
  const std::array<Node, 3> forms{{{.op = "Identity"},
                                   {.op = "Cast", .attributes = {{"to", static_cast<std::int64_t>(value->type.dtype)}}},
                                   {.op = "Concat", .attributes = {{"axis", std::int64_t{0}}}}}};
  Value typed{.type = value->type};
  std::optional<Decline> first_refusal;
  for (Node node : std::span(forms).first(value->type.sequence ? 1 : (value->rank() > 0 ? 3 : 2))) {
    node.inputs = {value};
    node.outputs = {&typed};
    std::optional<Decline> refusal = builder.target().check_schema(node, 1);
    if (!refusal) refusal = builder.target().check_profile(node);
    if (refusal) {
      if (!first_refusal) first_refusal = refusal;
      continue;
    }
    // The node is opaque to the builder, which would otherwise simplify it away.
    node.outputs.clear();
    builder.set_origin(value->producer != nullptr ? value->producer->origin : nullptr);
    Value* copy = builder.emit_opaque(std::move(node), {value->type}).front();
    builder.model().main().nodes.pop_back();
    graph.nodes.push_back(copy->producer);
    copy->graph = &graph;
    return copy;
  }
  throw Stop(Diagnostic::profile_violation, cat("returning a ", value->type.sequence ? "list of tensors" : "tensor",
                                                " unchanged needs an Identity node: ", first_refusal.value().what()));
}

/// Each output of a graph must be a value of its own that one of the graph's nodes makes.
void separate_outputs(Graph& graph, Builder& builder) {
  constexpr int first_opset_with_identity_of_sequences = 14;
  for (const Node* node : std::vector(graph.nodes)) {
    for_each_subgraph(*node, [&](Graph& inner) { separate_outputs(inner, builder); });
  }
  std::set<const Value*> returned;
  for (Value*& output : graph.outputs) {
    const bool own = output->graph == &graph && returned.insert(output).second;
    const bool copyable = !output->type.sequence || builder.target().opset() >= first_opset_with_identity_of_sequences;
    if (!own || (output->producer == nullptr && copyable)) output = copy_into(graph, output, builder);
  }
}

}  // namespace

void shape_interface(Model& model, const Target& target, const Config& config, std::vector<Problem>& problems) {
  rename_ports(model, config);
  require_typed_outputs(model);
  if (config.float16) convert_to_float16(model, target, config.keep_float32, problems);
  if (config.int32) convert_ports_to_int32(model);
  Builder builder(model, target);
  separate_outputs(model.main(), builder);
  drop_unused_functions(model);
  std::erase_if(model.metadata, [&](const auto& entry) { return config.metadata.contains(entry.first); });
  model.metadata.insert(model.metadata.end(), config.metadata.begin(), config.metadata.end());
}

}  // namespace opweave::core
