// A rule may hand one subgraph to several nodes, or to both branches of one.
#include <unordered_set>

#include "exporter/passes/onnx/optimize/optimizer.hpp"

namespace opweave::impl {
namespace {

using Copies = std::unordered_map<const Value*, Value*>;

Graph* copy_of(Model& model, const Graph& original, Graph* parent, Copies& copies) {
  Graph& graph = model.graphs.emplace_back(Graph{parent, original.inputs, {}, original.outputs});
  const auto define = [&](std::vector<Value*>& values, Node* producer) {
    for (Value*& value : values) {
      if (value == nullptr) continue;
      Value* copy = model.add_value(value->type, &graph);
      copy->producer = producer;
      copy->sizes = value->sizes;
      value = copies[value] = copy;
    }
  };
  const auto redirect = [&](std::vector<Value*>& values) {
    for (Value*& value : values) {
      if (const auto found = copies.find(value); found != copies.end()) value = found->second;
    }
  };
  define(graph.inputs, nullptr);
  for (const Node* each : original.nodes) {
    Node& node = model.nodes.emplace_back(*each);
    redirect(node.inputs);
    for (Attribute& attribute : node.attributes) {
      if (Graph** inner = std::get_if<Graph*>(&attribute.value)) *inner = copy_of(model, **inner, &graph, copies);
    }
    define(node.outputs, &node);
    graph.nodes.push_back(&node);
  }
  redirect(graph.outputs);
  return &graph;
}

void unshare(Model& model, Graph& graph, std::unordered_set<const Graph*>& taken) {
  for (Node* node : graph.nodes) {
    for (Attribute& attribute : node->attributes) {
      Graph** inner = std::get_if<Graph*>(&attribute.value);
      if (inner == nullptr) continue;
      if (taken.insert(*inner).second) {
        unshare(model, **inner, taken);
      } else {
        Copies copies;
        *inner = copy_of(model, **inner, &graph, copies);
      }
    }
  }
}

}  // namespace

bool unshare_subgraphs(Model& model, PassContext& /*cx*/) {
  const std::size_t graphs = model.graphs.size();
  std::unordered_set<const Graph*> taken;
  unshare(model, model.main(), taken);
  return model.graphs.size() > graphs;
}

}  // namespace opweave::impl
