// Narrows the int64 inputs and outputs of a model.
#include "exporter/passes/onnx/precision/precision.hpp"

namespace opweave::impl {
namespace {

bool is_int64_tensor(const Value& value) { return value.type.dtype == i64 && !value.type.sequence; }

}  // namespace

bool convert_ports_to_int32(Model& model, PassContext& cx) {
  if (!cx.config.int32) return false;
  Graph& graph = model.main();
  std::vector<bool> read(model.values.size());
  for_each_node(graph, [&](const Node& node) {
    for (const Value* input : node.inputs) {
      if (input != nullptr) read[input->id] = true;
    }
    for_each_subgraph(node, [&](const Graph& inner) {
      for (const Value* output : inner.outputs) read[output->id] = true;
    });
  });

  std::map<const Value*, Value*> narrow;
  std::vector<Node*> first;
  for (Value*& input : graph.inputs) {
    if (!is_int64_tensor(*input)) continue;
    Value* wide = input;
    narrow[wide] = replace_input(model, input, i32);
    if (read[wide->id]) append_cast(model, first, input, wide);
  }
  graph.nodes.insert(graph.nodes.begin(), first.begin(), first.end());

  for (Value*& output : graph.outputs) {
    if (!is_int64_tensor(*output)) continue;
    Value*& result = narrow[output];
    if (result == nullptr) {
      result = retyped(model, *output, i32);
      append_cast(model, graph.nodes, output, result);
    }
    output = result;
  }
  return !narrow.empty();
}

}  // namespace opweave::impl
