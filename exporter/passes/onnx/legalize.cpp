// What a profile asks of a finished model, beyond the nodes that rules may emit.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "exporter/passes/common/passes.hpp"
#include "ir/builder/simplify/simplify.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl {
namespace {

std::vector<Attribute> cast_to(DType dtype) { return {{"to", static_cast<std::int64_t>(dtype)}}; }

/// Puts another operator in the place of a node's own, if the target takes it.
bool replace(Node& node, const Target& target, std::string op, std::vector<Value*> inputs,
             std::vector<Attribute> attributes = {}) {
  Node other{{}, std::move(op), std::move(inputs), node.outputs, std::move(attributes), node.origin};
  if (!is_accepted(target, other)) return false;
  node = std::move(other);
  return true;
}

/// Each of these copies its only input.
bool replace_identity(Node& node, const Target& target) {
  const Value& input = *node.inputs[0];
  return !input.type.sequence &&
         (replace(node, target, "Cast", node.inputs, cast_to(input.type.dtype)) ||
          (input.rank() > 0 && replace(node, target, "Concat", node.inputs, {{"axis", std::int64_t{0}}})) ||
          replace(node, target, "Max", node.inputs) || replace(node, target, "Sum", node.inputs));
}

void replace_denied(Model& model, const Target& target) {
  for_each_node(model.main(), [&](Node& node) {
    if (node.is("Identity") && target.check_profile(node)) replace_identity(node, target);
    // As the expansion of Cast does, for those that narrow the interface to int32.
    if (node.is("Cast") && node.outputs[0]->type.dtype == i64 && target.check_profile(node)) {
      const std::int64_t zero = 0;
      replace(node, target, "CastLike", {node.inputs[0], model.add_constant(tensor_of_integers(i64, {}, {&zero, 1}))});
    }
  });
}

/// Whether a float holds only whole numbers, because it is a rearrangement of integers.
bool is_whole(const Value* value) {
  for (const Node* node = value->producer; node != nullptr; node = node->inputs[0]->producer) {
    if (node->is("Cast")) return !is_floating(node->inputs[0]->type.dtype);
    if (!is_reshape(*node) && !has_trait(*node, Trait::rearranges)) {
      break;
    }
  }
  return false;
}

/// Where the target has a dtype only at the interface, only Casts take it, so that each value inside is a constant or
/// lies between two Casts. The second of these then reads what the first does.
class Bypass {
 public:
  Bypass(Model& model, DType dtype) : model_(model), dtype_(dtype) {}

  void run(Graph& graph) {
    std::vector<Node*> nodes;
    for (Node* node : graph.nodes) {
      for_each_subgraph(*node, [&](Graph& inner) { run(inner); });
      if (node->is("Cast") && node->inputs[0]->type.dtype == dtype_) {
        node->inputs[0] = source_of(*node, graph, nodes);
        if (node->inputs[0]->type.dtype == node->outputs[0]->type.dtype) copies_[node->outputs[0]] = node->inputs[0];
      }
      for (Value*& input : node->inputs) {
        if (const auto copy = copies_.find(input); copy != copies_.end()) input = copy->second;
        read_.insert(input);
      }
      nodes.push_back(node);
    }
    read_.insert(graph.outputs.begin(), graph.outputs.end());
    std::erase_if(nodes, [&](const Node* node) { return node->is("Cast") && !read_.contains(node->outputs[0]); });
    graph.nodes = std::move(nodes);
  }

 private:
  Value* source_of(const Node& cast, Graph& graph, std::vector<Node*>& nodes) {
    Value* narrow = cast.inputs[0];
    if (narrow->is_constant()) return model_.add_constant(converted(narrow->data, f32), narrow->name);
    const Node* first = made_by(narrow, "Cast");
    if (first == nullptr || !is_floating(first->inputs[0]->type.dtype)) return narrow;
    Value* source = first->inputs[0];
    if (is_whole(source)) return source;
    Value* truncated = model_.add_value({i32, source->type.dims}, &graph);
    truncated->producer =
        &model_.nodes.emplace_back(Node{{}, "Cast", {source}, {truncated}, cast_to(i32), cast.origin});
    nodes.push_back(truncated->producer);
    return truncated;
  }

  Model& model_;
  DType dtype_;
  std::unordered_map<const Value*, Value*> copies_;
  std::unordered_set<const Value*> read_;
};

}  // namespace

bool legalize(Model& model, PassContext& cx) {
  replace_denied(model, cx.target);
  for (const DType dtype : cx.target.profile().interface_only) Bypass(model, dtype).run(model.main());
  return true;
}

}  // namespace opweave::impl
