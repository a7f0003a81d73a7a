#include "write/plan.hpp"

#include <algorithm>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

constexpr int first_opset_with_identity_of_sequences = 14;

bool is_named(Sym size) {
  return std::ranges::none_of(symbols_in(size), [](Sym symbol) { return as_atom(symbol)->name.empty(); });
}

std::string numbered(std::string_view stem, std::size_t index) {
  return index == 0 ? cat(stem) : cat(stem, '_', index);
}

}  // namespace

std::string_view UniqueNames::take(std::string_view wish) {
  auto& [wished, suffix] = *next_suffix_.try_emplace(std::pmr::string(wish)).first;
  if (suffix++ == 0) return wished;
  for (;; ++suffix) {
    const auto [entry, is_new] = next_suffix_.try_emplace(std::pmr::string(numbered(wish, suffix - 1)), 1);
    if (is_new) return entry->first;
  }
}

Plan::Plan(const Model& model) : model_(model), node_names_(model.nodes.size()), value_names_(model.values.size()) {
  const Graph& main = model.main();
  const PlannedGraph& planned = order(main);
  if (!planned.captures.empty()) throw Stop(Diagnostic::internal_error, "a value is used outside its graph");
  names_.resize(model.values.size() + copies_.size());
  // The interface comes first, so that no other name can take its place.
  for (const Value* input : main.inputs) name_value(*input, input->name.empty() ? "input" : input->name);
  for (std::size_t i = 0; i < planned.outputs.size(); ++i) {
    const bool given = i < model.output_names.size() && !model.output_names[i].empty();
    name_value(*planned.outputs[i], given ? model.output_names[i] : "output");
  }
  name_graph(main, "main");
  name_sizes();
}

/// A depth-first walk from the outputs, with its own stack because chains are long.
const PlannedGraph& Plan::order(const Graph& graph) {
  const auto [entry, is_new] = graphs_.try_emplace(&graph);
  PlannedGraph& planned = entry->second;
  if (!is_new) return planned;

  struct Visit {
    const Node* node;
    std::vector<const Value*> operands;
    std::size_t next = 0;
  };
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_set<const void*> seen(graph.nodes.size(), &memory);
  std::vector<Visit> stack{{nullptr, {graph.outputs.begin(), graph.outputs.end()}}};
  while (!stack.empty()) {
    Visit& top = stack.back();
    if (top.next == top.operands.size()) {
      if (top.node != nullptr) planned.nodes.push_back({top.node});
      stack.pop_back();
      continue;
    }
    const Value* value = top.operands[top.next++];
    if (value == nullptr || value->is_constant()) continue;
    if (value->graph != &graph) {
      if (seen.insert(value).second) planned.captures.push_back(value);
    } else if (value->producer != nullptr && seen.insert(value->producer).second) {
      stack.push_back({value->producer, operands_of(*value->producer)});
    }
  }

  std::unordered_set<const Value*> returned;
  for (Value* output : graph.outputs) {
    const bool own = output->graph == &graph && returned.insert(output).second;
    const bool copyable = !output->type.sequence || model_.opsets.at("") >= first_opset_with_identity_of_sequences;
    planned.outputs.push_back(own && (output->producer != nullptr || !copyable) ? output : copy_of(output, planned));
  }
  return planned;
}

std::vector<const Value*> Plan::operands_of(const Node& node) {
  std::vector<const Value*> operands(node.inputs.begin(), node.inputs.end());
  for_each_subgraph(node, [&](const Graph& inner) {
    const std::vector<const Value*>& captures = order(inner).captures;
    operands.insert(operands.end(), captures.begin(), captures.end());
  });
  return operands;
}

const Value* Plan::copy_of(Value* value, PlannedGraph& planned) {
  if (value->type.sequence && model_.opsets.at("") < first_opset_with_identity_of_sequences) {
    throw Stop(Diagnostic::no_rule, cat("passing a list of tensors out of a graph unchanged needs opset ",
                                        first_opset_with_identity_of_sequences));
  }
  Node& identity = identities_.emplace_back();
  Value& copy = copies_.emplace_back();
  copy.id = model_.values.size() + copies_.size() - 1;
  copy.type = value->type;
  identity.op = "Identity";
  identity.inputs = {value};
  identity.outputs = {&copy};
  planned.nodes.push_back({&identity});
  return &copy;
}

void Plan::name_graph(const Graph& graph, const std::string& name) {
  PlannedGraph& planned = graphs_.at(&graph);
  if (!planned.name.empty()) return;
  planned.name = name;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) name_value(*graph.inputs[i], cat(name, "_input_", i));
  for (PlannedNode& node : planned.nodes) name_node(node);
}

void Plan::name_node(PlannedNode& planned) {
  const Node& node = *planned.node;
  const bool in_module = node.origin != nullptr && !node.origin->module_path.empty();
  planned.name = node_names_.take(in_module ? cat(node.origin->module_path, '/', node.op) : node.op);
  domains_.insert(node.domain);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input == nullptr || !name_of(*input).empty()) continue;
    if (!input->is_constant()) throw Stop(Diagnostic::internal_error, cat(planned.name, " reads an undefined value"));
    name_value(*input, input->name.empty() ? cat(planned.name, "_input_", i) : input->name);
  }
  for (const Attribute& attribute : node.attributes) {
    if (Graph* const* inner = std::get_if<Graph*>(&attribute.value)) {
      name_graph(**inner, cat(planned.name, '/', attribute.name));
    }
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] != nullptr) name_value(*node.outputs[i], numbered(cat(planned.name, "_output"), i));
  }
}

void Plan::name_value(const Value& value, std::string_view wish) {
  if (!names_[value.id].empty()) return;
  names_[value.id] = value_names_.take(wish);
  if (value.data) initializers_.push_back(&value);
  if (!value.type.dims) return;
  for (const Sym size : *value.type.dims) {
    if (!size.known() && size_names_.try_emplace(size.expr()).second) sizes_.push_back(size);
  }
}

/// Runtimes take sizes of one name for equal, and share buffers on that ground. So different ones never share a name.
void Plan::name_sizes() {
  UniqueNames names(sizes_.size());
  for (const Sym size : sizes_) {
    if (is_named(size)) size_names_[size.expr()] = names.take(size.text());
  }
  std::size_t unnamed = 0;
  for (const Sym size : sizes_) {
    std::string& name = size_names_[size.expr()];
    if (name.empty()) name = names.take(cat("size_", unnamed++));
  }
}

}  // namespace opweave::core
