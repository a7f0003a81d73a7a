#include "exporter/passes/onnx/workarounds/editor.hpp"

#include <utility>

#include "support/text.hpp"

namespace opweave::impl::workarounds {

Editor::Editor(Model& model, const Target& target, std::string_view workaround, std::vector<Problem>& problems)
    : model(model), builder(model, target), workaround_(workaround), problems_(problems) {}

void Editor::each_node(const Visit& visit) { walk(model.main(), visit); }

void Editor::walk(Graph& graph, const Visit& visit) {
  // The builder only appends, so it fills a graph of its own, which is emptied into this one after each visit.
  builder.open_graph();
  Graph& added = model.graphs.back();
  for (Node* node : std::exchange(graph.nodes, {})) {
    update(node->inputs);
    for_each_subgraph(*node, [&](Graph& inner) { walk(inner, visit); });
    if (node->domain.empty()) attempt(*node, visit);
    for (Node* fresh : std::exchange(added.nodes, {})) {
      for (Value* output : fresh->outputs) output->graph = &graph;
      graph.nodes.push_back(fresh);
    }
    graph.nodes.push_back(node);
  }
  update(graph.outputs);
  builder.close_graph({});
}

void Editor::attempt(Node& node, const Visit& visit) {
  const Builder::Mark mark = builder.mark();
  const Values inputs = node.inputs;
  builder.set_origin(node.origin);
  try {
    const Values results = visit(node);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i]->graph == builder.graph()) results[i]->type = node.outputs[i]->type;
      replacements_[node.outputs[i]] = results[i];
    }
  } catch (const Decline& decline) {
    builder.roll_back(mark);
    node.inputs = inputs;
    Problem problem{.id = Diagnostic::rule_warning, .severity = Severity::warning};
    problem.message = cat("the runtime may compute this ", node.op, " wrongly, and the workaround '", workaround_,
                          "' cannot be written: ", decline.what());
    problem.next_steps = {"allow that operator, or check the model on real inputs in the runtime that will run it"};
    if (node.origin != nullptr) problem.location = {.node = node.origin->name, .module_path = node.origin->module_path};
    problems_.push_back(std::move(problem));
  }
}

void Editor::update(Values& values) const {
  for (Value*& value : values) {
    if (const auto found = replacements_.find(value); found != replacements_.end()) value = found->second;
  }
}

Values Editor::repeat(const Node& node, Value* input) {
  Node copy{.op = node.op, .inputs = node.inputs, .attributes = node.attributes};
  copy.inputs[0] = input;
  return builder.emit(std::move(copy), node.outputs.size());
}

Value* Editor::barrier(Value* value) {
  const Target& target = builder.target();
  for (const std::string_view op : {"Concat", "Max", "Min", "Sum"}) {
    Node copy{.op = std::string(op), .inputs = {value}};
    if (op == "Concat" && value->rank() < 1) continue;
    if (op == "Concat") copy.attributes = {{"axis", std::int64_t{0}}};
    if (target.check_schema(copy, 1) || target.check_profile(copy)) continue;
    return builder.emit_opaque(std::move(copy), {value->type}).front();
  }
  if (value->rank() == 0) return along("Squeeze", barrier(along("Unsqueeze", value, {0})), {0});
  throw Decline(cat("it needs Concat, Max, Min or Sum for ", value->type.dtype));
}

Value* Editor::along(std::string op, Value* value, const Shape& axes) {
  if (builder.target().schema("", op)->attribute("axes") != nullptr) {
    return builder.op(std::move(op), {value}, {{"axes", axes}});
  }
  return builder.op(std::move(op), {value, builder.constant(tensor_of_integers(i64, {std::ssize(axes)}, axes))});
}

Value* Editor::number(double value, DType dtype) { return builder.constant(tensor_of_reals(dtype, {}, {&value, 1})); }

}  // namespace opweave::impl::workarounds
