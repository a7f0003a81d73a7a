#include "exporter/passes/onnx/optimize/optimizer.hpp"

namespace opweave::impl::optimizer {

Uses::Uses(const Model& model) : counts_(model.values.size(), 0) {
  add(model.main().outputs, 1);
  for_each_node(model.main(), [&](const Node& node) {
    add(node.inputs, 1);
    for_each_subgraph(node, [&](const Graph& graph) { add(graph.outputs, 1); });
  });
}

void Uses::add(const Value* value, int count) {
  if (value->id >= counts_.size()) counts_.resize(2 * value->id + 1, 0);
  counts_[value->id] += count;
}

void Uses::add(const std::vector<Value*>& values, int count) {
  for (const Value* value : values) {
    if (value != nullptr) add(value, count);
  }
}

State& state_of(Model& model, PassContext& cx) {
  if (!cx.optimizer) cx.optimizer = std::make_shared<State>(State{Constants(model)});
  return *cx.optimizer;
}

}  // namespace opweave::impl::optimizer
