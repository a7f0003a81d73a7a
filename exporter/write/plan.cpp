#include "exporter/write/plan.hpp"

#include <algorithm>

#include "ir/onnx/functions.hpp"
#include "support/cancellation.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Protobuf reads messages that are nested 100 deep. A subgraph takes three levels, and a value's type five.
constexpr int deepest_subgraph = 31;

int depth_of(const Graph& graph) {
  int depth = 0;
  for (const Node* node : graph.nodes) {
    for_each_subgraph(*node, [&](const Graph& inner) { depth = std::max(depth, depth_of(inner) + 1); });
  }
  return depth;
}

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
  if (const int depth = depth_of(main); depth > deepest_subgraph) {
    throw ExportError(Diagnostic::limit_exceeded,
                      cat("branches and loops are nested ", depth, " deep, and no runtime loads more than ",
                          deepest_subgraph, "; each elif is one level, so choose with torch.where or a table instead"));
  }
  const PlannedGraph& planned = order(main);
  if (!planned.captures.empty()) throw ExportError(Diagnostic::internal_error, "a value is used outside its graph");
  names_.resize(model.values.size());
  // The interface comes first, so that no other name can take its place.
  for (const Value* input : main.inputs) name_value(*input, input->name.empty() ? "input" : input->name);
  for (std::size_t i = 0; i < main.outputs.size(); ++i) {
    const bool given = i < model.output_names.size() && !model.output_names[i].empty();
    name_value(*main.outputs[i], given ? model.output_names[i] : "output");
  }
  name_graph(main, "main");
  for (const std::string& function : model.functions) {
    for (const std::string& domain : domains_in(function)) {
      if (model.opsets.contains(domain)) domains_.insert(domain);
    }
  }
  name_sizes();
}

/// A depth-first walk from the outputs and the checks, with its own stack because chains are long.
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
  for (const Node* node : graph.nodes) {
    if (node->checks) stack.front().operands.push_back(node->outputs.front());
  }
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

  for (const Value* output : graph.outputs) {
    if (output->graph != &graph || !seen.insert(output).second) {
      throw ExportError(Diagnostic::internal_error, "an output is not its graph's own value");
    }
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

void Plan::name_graph(const Graph& graph, const std::string& name) {
  PlannedGraph& planned = graphs_.at(&graph);
  if (!planned.name.empty()) return;
  planned.name = name;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) name_value(*graph.inputs[i], cat(name, "_input_", i));
  for (PlannedNode& node : planned.nodes) name_node(node);
}

void Plan::name_node(PlannedNode& planned) {
  poll_cancellation();
  const Node& node = *planned.node;
  const bool in_module = node.origin != nullptr && !node.origin->module_path.empty();
  const std::string usual = in_module ? cat(node.origin->module_path, '/', node.op) : node.op;
  planned.name = node_names_.take(node.name.empty() ? usual : node.name);
  domains_.insert(node.domain);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Value* input = node.inputs[i];
    if (input == nullptr || !name_of(*input).empty()) continue;
    if (!input->is_constant())
      throw ExportError(Diagnostic::internal_error, cat(planned.name, " reads an undefined value"));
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

}  // namespace opweave::impl
