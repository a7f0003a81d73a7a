#include "ir/onnx/verify.hpp"

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

void verify_scope(const Graph& graph, std::vector<bool>& visible) {
  std::vector<std::size_t> defined;
  const auto define = [&](const std::vector<Value*>& values, const Node* producer, std::string_view what) {
    for (const Value* value : values) {
      if (value == nullptr) continue;
      if (visible[value->id]) throw PluginError(cat(what, " defines a value for the second time"));
      if (value->producer != producer || value->graph != &graph) {
        throw PluginError(cat(what, " defines a value that belongs to another node or graph"));
      }
      visible[value->id] = true;
      defined.push_back(value->id);
    }
  };
  const auto use = [&](const std::vector<Value*>& values, std::string_view what) {
    for (const Value* value : values) {
      if (value == nullptr || value->is_constant() || visible[value->id]) continue;
      throw PluginError(cat(what, " uses a value where it is not defined"));
    }
  };
  define(graph.inputs, nullptr, "an input");
  for (const Node* node : graph.nodes) {
    use(node->inputs, node->op);
    for_each_subgraph(*node, [&](const Graph& inner) { verify_scope(inner, visible); });
    define(node->outputs, node, node->op);
  }
  use(graph.outputs, "an output");
  for (const std::size_t id : defined) visible[id] = false;
}

}  // namespace

void verify_graph(const Model& model) {
  if (model.output_names.size() != model.main().outputs.size()) throw PluginError("an output has no name");
  std::vector<bool> visible(model.values.size());
  verify_scope(model.main(), visible);
}

}  // namespace opweave::impl
