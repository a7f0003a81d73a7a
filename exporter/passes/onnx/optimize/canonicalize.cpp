// One walk along the flow of data that simplifies each node, and merges it with an earlier equal.
#include <algorithm>
#include <map>
#include <utility>

#include "exporter/passes/onnx/optimize/optimizer.hpp"
#include "support/cancellation.hpp"

namespace opweave::impl::optimizer {
namespace {

bool is_nameless(Sym size) {
  return !size.known() &&
         std::ranges::any_of(symbols_in(size), [](Sym symbol) { return as_atom(symbol)->name.empty(); });
}

/// Gives `kept` the sizes that were known only of the value that it replaces.
void inherit_sizes(Value& kept, const Value& replaced) {
  if (kept.producer == nullptr || kept.graph != replaced.graph || !replaced.type.dims) return;
  if (!kept.type.dims) kept.type.dims = replaced.type.dims;
  for (std::size_t i = 0; i < kept.type.dims->size() && i < replaced.type.dims->size(); ++i) {
    if (is_nameless((*kept.type.dims)[i])) (*kept.type.dims)[i] = (*replaced.type.dims)[i];
  }
}

class Canonicalizer {
 public:
  Canonicalizer(Model& model, const Target& target, Constants& constants)
      : model_(model),
        target_(target),
        constants_(constants),
        uses_(model),
        zero_sign_matters_(zero_sign_matters(model)) {}

  bool run() {
    walk(model_.main());
    return changed_;
  }

 private:
  /// A small tensor of sizes: its rank, then each size as a number or an expression's id.
  using SizesKey = std::vector<std::pair<bool, std::int64_t>>;

  void walk(Graph& graph) {
    scopes_.push_back(&graph);
    for (Node* node : std::exchange(graph.nodes, {})) visit(*node);
    update(graph.outputs);
    scopes_.pop_back();
  }

  void update(std::vector<Value*>& values) const {
    for (Value*& value : values) {
      if (const auto found = replacements_.find(value); found != replacements_.end()) value = found->second;
    }
  }

  [[nodiscard]] bool in_scope(const Value* value) const {
    return std::ranges::find(scopes_, value->graph) != scopes_.end();
  }

  void visit(Node& node) {
    poll_cancellation();
    update(node.inputs);
    if (node.is("If") && only_element(node.inputs[0])) return inline_branch(node);
    for_each_subgraph(node, [&](Graph& inner) { walk(inner); });
    // Nothing is known of another domain's operators, not even that they give the same result twice.
    if (node.domain.empty() && is_deterministic(node)) {
      if (Value* value = node.outputs.size() == 1 ? rewrite(node) : nullptr) return replace(node, {value});
      if (const Node* earlier = equal_node(node)) return replace(node, earlier->outputs);
    }
    scopes_.back()->nodes.push_back(&node);
  }

  void replace(const Node& node, const std::vector<Value*>& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      inherit_sizes(*values[i], *node.outputs[i]);
      uses_.add(values[i], uses_.of(node.outputs[i]));
      replacements_[node.outputs[i]] = values[i];
    }
    release(node.inputs);
    changed_ = true;
  }

  /// Takes back one use of each value, and those of the nodes that nothing reads any more.
  void release(std::vector<Value*> values) {
    while (!values.empty()) {
      const Value* value = values.back();
      values.pop_back();
      if (value == nullptr) continue;
      uses_.add(value, -1);
      if (uses_.of(value) != 0 || value->producer == nullptr || value->producer->outputs.size() != 1) continue;
      values.insert(values.end(), value->producer->inputs.begin(), value->producer->inputs.end());
    }
  }

  void inline_branch(const Node& node) {
    Graph& branch = **node.attribute<Graph*>(only_element(node.inputs[0]) != 0.0 ? "then_branch" : "else_branch");
    for (Node* inner : branch.nodes) {
      for (Value* output : inner->outputs) output->graph = scopes_.back();
      for_each_subgraph(*inner, [&](Graph& nested) { nested.parent = scopes_.back(); });
      visit(*inner);
    }
    update(branch.outputs);
    replace(node, branch.outputs);
  }

  /// Changes the node in place for as long as it gets simpler. Returns a value that makes it needless, if any.
  Value* rewrite(Node& node) {
    constexpr int most_steps = 16;
    const RewriteContext cx{{node, target_, [&](TensorPtr data) { return constants_.add(std::move(data)); }},
                            uses_,
                            constants_,
                            [&](Node added, Type type) { return insert(std::move(added), std::move(type)); }};
    if (Value* equal = equal_sizes(*node.outputs[0])) return equal;
    for (int step = 0; step < most_steps; ++step) {
      Replacement replacement = simplified(cx);
      if (!replacement) replacement = without_zero(cx);
      if (!replacement) replacement = fuse_into_layer(cx);
      if (!replacement) replacement = rearrange(cx);
      if (!replacement.node) return replacement.value;
      uses_.add(replacement.node->inputs, 1);
      release(node.inputs);
      node = std::move(*replacement.node);
      changed_ = true;
    }
    return nullptr;
  }

  [[nodiscard]] Replacement without_zero(const RewriteContext& cx) const {
    const std::size_t id = cx.node.outputs[0]->id;
    if (!cx.node.is("Add") || id >= zero_sign_matters_.size() || zero_sign_matters_[id]) return {};
    for (std::size_t side = 0; side < 2; ++side) {
      if (uniform_value(cx.node.inputs[side]) == 0.0) return cx.keep(cx.node.inputs[1 - side]);
    }
    return {};
  }

  Value* insert(Node added, Type type) {
    Value* output = model_.add_value(std::move(type), scopes_.back());
    added.outputs = {output};
    if (!is_accepted(target_, added)) return nullptr;
    output->producer = &model_.nodes.emplace_back(std::move(added));
    uses_.add(output->producer->inputs, 1);
    scopes_.back()->nodes.push_back(output->producer);
    return output;
  }

  /// An earlier tensor of the same sizes, however it was computed.
  Value* equal_sizes(Value& value) {
    if (!value.sizes || value.type.dtype != i64 || value.rank() < 0 || value.rank() > 1) return nullptr;
    if (const auto numbers = static_sizes(*value.sizes)) {
      const Shape shape = value.rank() == 0 ? Shape{} : Shape{std::ssize(*numbers)};
      return constants_.add(tensor_of_integers(i64, shape, *numbers));
    }
    SizesKey key{{true, value.rank()}};
    for (const Sym size : *value.sizes) key.emplace_back(size.known(), size.known() ? size.value() : size.expr()->id);
    Value*& earlier = by_sizes_[key];
    if (earlier != nullptr && in_scope(earlier) && !replacements_.contains(earlier)) return earlier;
    earlier = &value;
    return nullptr;
  }

  const Node* equal_node(const Node& node) {
    const std::size_t hash = hash_of(node);
    for (auto [it, end] = nodes_.equal_range(hash); it != end; ++it) {
      if (computes_the_same(*it->second, node) && it->second->outputs.size() == node.outputs.size() &&
          in_scope(it->second->outputs[0]))
        return it->second;
    }
    nodes_.emplace(hash, &node);
    return nullptr;
  }

  Model& model_;
  const Target& target_;
  Constants& constants_;
  Uses uses_;
  const std::vector<bool> zero_sign_matters_;
  std::vector<Graph*> scopes_;
  std::unordered_map<const Value*, Value*> replacements_;
  std::unordered_multimap<std::size_t, const Node*> nodes_;
  std::map<SizesKey, Value*> by_sizes_;
  bool changed_ = false;
};

}  // namespace
}  // namespace opweave::impl::optimizer

namespace opweave::impl {

bool canonicalize(Model& model, PassContext& cx) {
  return optimizer::Canonicalizer(model, cx.target, optimizer::state_of(model, cx).constants).run();
}

}  // namespace opweave::impl
