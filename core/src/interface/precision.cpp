#include "interface/precision.hpp"

#include <utility>

namespace opweave::core {
namespace {

bool is_int64_tensor(const Value& value) { return value.type.dtype == i64 && !value.type.sequence; }

}  // namespace

void append_cast(Model& model, std::vector<Node*>& nodes, Value* from, Value* to) {
  Node cast{.op = "Cast", .inputs = {from}, .outputs = {to}};
  cast.attributes = {{"to", static_cast<std::int64_t>(to->type.dtype)}};
  if (from->producer != nullptr) cast.origin = from->producer->origin;
  to->producer = &model.nodes.emplace_back(std::move(cast));
  nodes.push_back(to->producer);
}

Value* retyped(Model& model, const Value& value, DType dtype) {
  return model.add_value({dtype, value.type.dims}, &model.main());
}

Value* replace_input(Model& model, Value*& input, DType dtype) {
  Value* old = std::exchange(input, retyped(model, *input, dtype));
  input->name = std::exchange(old->name, {});
  if (old->data) input->data = converted(std::exchange(old->data, nullptr), dtype);
  return input;
}

void convert_ports_to_int32(Model& model) {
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
}

}  // namespace opweave::core
