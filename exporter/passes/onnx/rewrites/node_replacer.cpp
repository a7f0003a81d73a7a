#include "exporter/passes/onnx/rewrites/node_replacer.hpp"

#include <algorithm>
#include <utility>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

bool contradicts(const Type& got, const Type& wanted) {
  if (got.dtype != wanted.dtype || got.sequence != wanted.sequence) return true;
  const auto agree = [](Sym a, Sym b) { return !a.known() || !b.known() || a == b; };
  return got.dims && wanted.dims && !std::ranges::equal(*got.dims, *wanted.dims, agree);
}

}  // namespace

std::vector<const Node*> Readers::of(const Value* value) {
  std::vector<const Node*> nodes;
  for (const Read& read : reads_[value]) nodes.push_back(read.node);
  return nodes;
}

void Readers::add(Node& node) {
  for (Value*& input : node.inputs) reads_[input].push_back({&node, &input});
  for_each_subgraph(node, [&](Graph& inner) { add(inner); });
}

void Readers::add(Graph& graph) {
  for (Node* node : graph.nodes) add(*node);
  for (Value*& output : graph.outputs) reads_[output].push_back({nullptr, &output});
}

void Readers::redirect(const Value* from, Value* to) {
  for (const Read& read : std::exchange(reads_[from], {})) {
    *read.place = to;
    reads_[to].push_back(read);
  }
}

void Readers::release(const Node& dropped) {
  std::vector<const Node*> dead{&dropped};
  while (!dead.empty()) {
    const Node* node = dead.back();
    dead.pop_back();
    for (const Value* input : node->inputs) {
      if (input == nullptr || std::erase_if(reads_[input], [&](const Read& read) { return read.node == node; }) == 0)
        continue;
      if (input->producer != nullptr && is_dead(*input->producer)) dead.push_back(input->producer);
    }
  }
}

bool Readers::is_dead(const Node& node) {
  return !node.checks && std::ranges::all_of(node.outputs, [&](const Value* output) {
    return output == nullptr || reads_[output].empty();
  });
}

NodeReplacer::NodeReplacer(Model& model, PassContext& cx)
    : dispatcher(*cx.program, cx.registry, cx.target, *cx.lowered,
                 {.uses = [this](const Value* value) { return readers_.of(value); }}),
      model_(model),
      readers_(model.main()) {
  for_each_node(model.main(), [&](const Node& node) { waiting_.insert(&node); });
}

bool NodeReplacer::run(const Offer& offer) {
  if (std::exchange(started_, true)) throw PluginError("it walked over the nodes twice");
  walk(model_.main(), offer);
  return changed_;
}

void NodeReplacer::walk(Graph& graph, const Offer& offer) {
  Builder& builder = dispatcher.builder;
  for (Node* node : std::exchange(graph.nodes, {})) {
    for_each_subgraph(*node, [&](Graph& inner) {
      builder.enter(inner);
      walk(inner, offer);
      builder.leave();
    });
    if (!node->checks && replace(*node, graph, offer)) continue;
    waiting_.erase(node);
    builder.adopt(*node);
  }
}

void NodeReplacer::check(const Node& node, const std::vector<Value*>& results, std::span<Node* const> made,
                         std::size_t conditions) const {
  if (model_.conditions.size() > conditions)
    throw Decline("it would hold only under a condition, which cannot be checked from here");
  const auto require_earlier = [&](const Value* value) {
    if (value != nullptr && waiting_.contains(value->producer))
      throw PluginError(cat("it used a result of ", value->producer->op, ", which does not come before the node"));
  };
  const Graph added{.nodes = {made.begin(), made.end()}};
  for_each_node(added, [&](const Node& each) { std::ranges::for_each(each.inputs, require_earlier); });
  for (std::size_t i = 0; i < results.size(); ++i) {
    require_earlier(results[i]);
    if (node.outputs[i] != nullptr && contradicts(results[i]->type, node.outputs[i]->type))
      throw PluginError(cat("it gave ", to_text(results[i]->type), " for ", to_text(node.outputs[i]->type)));
  }
}

bool NodeReplacer::replace(const Node& node, Graph& graph, const Offer& offer) {
  const std::size_t first = graph.nodes.size();
  const std::size_t conditions = model_.conditions.size();
  dispatcher.builder.set_origin(node.origin);
  const std::vector<Value*> results = offer(node, [&](const std::vector<Value*>& values) {
    check(node, values, std::span(graph.nodes).subspan(first), conditions);
  });
  if (results.empty()) return false;

  const std::span<Node* const> made = std::span(graph.nodes).subspan(first);
  for (Node* each : made) readers_.add(*each);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value* old = node.outputs[i];
    if (old == nullptr) continue;
    if (old->type.dims && std::ranges::count(made, results[i]->producer) > 0)
      dispatcher.builder.refine(results[i], *old->type.dims);
    readers_.redirect(old, results[i]);
  }
  readers_.release(node);
  changed_ = true;
  return true;
}

}  // namespace opweave::impl
