// Moves the nodes of modules into ONNX functions. Each unbroken series of a module's nodes becomes one call, so the
// graph stays in order. Weights are the call's inputs, which lets the modules of one class share a function.
#include <algorithm>
#include <set>

#include "exporter/passes/common/passes.hpp"
#include "ir/onnx/functions.hpp"
#include "support/modules.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::string_view whole_model = ".";

class FunctionExtractor {
 public:
  explicit FunctionExtractor(Model& model) : model_(model), graph_(model.main()) {
    for (const std::string& function : model.functions) defined_.emplace(function_name(function), function);
    for_each_node(graph_, [&](const Node& node) {
      defined_.try_emplace(cat(node.domain, "::", node.op));  // no function may take an operator's place
      count_reads(node.inputs, reads_);
      for_each_subgraph(node, [&](const Graph& inner) { count_reads(inner.outputs, reads_); });
    });
    count_reads(graph_.outputs, reads_);
  }

  void extract(const std::string& module, const std::string& function) {
    const auto belongs = [&](const Node* node) {
      bool has_subgraph = false;
      for_each_subgraph(*node, [&](const Graph&) { has_subgraph = true; });
      return !has_subgraph && !node->checks &&
             (module == whole_model || (node->origin != nullptr && is_within(node->origin->module_path, module)));
    };
    std::vector<Node*> nodes;
    for (auto next = graph_.nodes.begin(); next != graph_.nodes.end();) {
      const auto end = std::find_if_not(next, graph_.nodes.end(), belongs);
      if (end == next) {
        nodes.push_back(*next++);
      } else if (const FunctionBody body = body_of({std::exchange(next, end), end}); !body.outputs.empty()) {
        nodes.push_back(call_of(body, module, function));
      }
    }
    graph_.nodes = std::move(nodes);
  }

 private:
  using Reads = std::map<const Value*, int>;

  static void count_reads(const std::vector<Value*>& values, Reads& reads, int step = 1) {
    for (const Value* value : values) reads[value] += step;
  }

  /// Takes its nodes' reads off the count.
  FunctionBody body_of(std::vector<Node*> nodes) {
    FunctionBody body{.nodes = std::move(nodes)};
    std::set<const Value*> known{nullptr};
    for (const Node* node : body.nodes) {
      count_reads(node->inputs, reads_, -1);
      for (Value* input : node->inputs) {
        if (known.insert(input).second) body.inputs.push_back(input);
      }
      known.insert(node->outputs.begin(), node->outputs.end());
    }
    for (const Node* node : body.nodes) {
      std::ranges::copy_if(node->outputs, std::back_inserter(body.outputs),
                           [&](const Value* output) { return output != nullptr && reads_[output] > 0; });
    }
    return body;
  }

  /// A body that differs from an earlier one of its name gets a number.
  Node* call_of(const FunctionBody& body, const std::string& module, const std::string& function) {
    const std::size_t colons = function.find("::");
    Node& call = model_.nodes.emplace_back(
        Node{.domain = function.substr(0, colons), .inputs = body.inputs, .outputs = body.outputs});
    model_.opsets.try_emplace(call.domain, 1);
    for (int number = 0;; ++number) {
      call.op = function.substr(colons + 2) + (number == 0 ? "" : cat('_', number));
      const std::string made = make_function(call.domain, call.op, body, model_.opsets);
      const auto [entry, is_new] = defined_.try_emplace(cat(call.domain, "::", call.op), made);
      if (is_new) model_.functions.push_back(made);
      if (entry->second == made) break;
    }
    call.origin = &model_.origins.emplace_back(Origin{.module_path = module == whole_model ? "" : module});
    for (Value* output : call.outputs) output->producer = &call;
    count_reads(call.inputs, reads_);
    return &call;
  }

  Model& model_;
  Graph& graph_;
  Reads reads_;
  std::map<std::string, std::string> defined_;  ///< by "domain::Name"
};

}  // namespace

bool extract_functions(Model& model, PassContext& cx) {
  const std::map<std::string, std::string>& functions = cx.config.functions;
  if (functions.empty()) return false;
  const std::size_t before = model.functions.size();
  FunctionExtractor extractor(model);
  // A module's parts follow it in the map, and are taken before it.
  for (auto entry = functions.rbegin(); entry != functions.rend(); ++entry) {
    if (entry->first != whole_model) extractor.extract(entry->first, entry->second);
  }
  if (const auto root = functions.find(std::string(whole_model)); root != functions.end())
    extractor.extract(root->first, root->second);
  if (model.functions.size() == before) {
    cx.problems.push_back({.id = Diagnostic::bad_interface,
                           .severity = Severity::warning,
                           .message = "the model has no functions, since none of those modules has a node in it"});
  }
  return true;
}

}  // namespace opweave::impl
