// One walk along the flow of data, in which the packs' code may replace each node.
#include <algorithm>
#include <unordered_set>

#include "core/dispatch/dispatcher.hpp"
#include "exporter/passes/common/passes.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Who reads each value, with the place that holds it. The reads of dead nodes are taken back.
class Readers {
 public:
  struct Read {
    const Node* node;  ///< null for an output of a graph
    Value** place;
  };

  explicit Readers(Graph& main) { add(main); }

  const std::vector<Read>& of(const Value* value) { return reads_[value]; }

  void add(Node& node) {
    for (Value*& input : node.inputs) reads_[input].push_back({&node, &input});
    for_each_subgraph(node, [&](Graph& inner) { add(inner); });
  }

  void redirect(const Value* from, Value* to) {
    for (const Read& read : std::exchange(reads_[from], {})) {
      *read.place = to;
      reads_[to].push_back(read);
    }
  }

  /// For a node that is dropped, and then for each that only it has read.
  void release(const Node& dropped) {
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

  bool is_dead(const Node& node) {
    return !node.checks && std::ranges::all_of(node.outputs, [&](const Value* output) {
      return output == nullptr || of(output).empty();
    });
  }

 private:
  void add(Graph& graph) {
    for (Node* node : graph.nodes) add(*node);
    for (Value*& output : graph.outputs) reads_[output].push_back({nullptr, &output});
  }

  std::unordered_map<const Value*, std::vector<Read>> reads_;
};

bool contradicts(const Type& got, const Type& wanted) {
  if (got.dtype != wanted.dtype || got.sequence != wanted.sequence) return true;
  const auto agree = [](Sym a, Sym b) { return !a.known() || !b.known() || a == b; };
  return got.dims && wanted.dims && !std::ranges::equal(*got.dims, *wanted.dims, agree);
}

class NodeReplacer {
 public:
  NodeReplacer(Model& model, PassContext& cx, opw_entry_kind kind, std::function<bool(const Node&)> is_offered)
      : model_(model),
        cx_(cx),
        kind_(kind),
        is_offered_(std::move(is_offered)),
        readers_(model.main()),
        dispatcher_(*cx.program, cx.registry, cx.target, *cx.lowered,
                    {.uses = [this](const Value* value) { return users_of(value); }}),
        builder_(dispatcher_.builder) {
    for_each_node(model.main(), [&](const Node& node) { waiting_.insert(&node); });
  }

  bool run() {
    walk(model_.main());
    return changed_;
  }

 private:
  std::vector<const Node*> users_of(const Value* value) {
    std::vector<const Node*> users;
    for (const Readers::Read& read : readers_.of(value)) users.push_back(read.node);
    return users;
  }

  void walk(Graph& graph) {
    for (Node* node : std::exchange(graph.nodes, {})) {
      for_each_subgraph(*node, [&](Graph& inner) {
        builder_.enter(inner);
        walk(inner);
        builder_.leave();
      });
      if (!node->checks && is_offered_(*node) && replace(*node, graph)) continue;
      waiting_.erase(node);
      builder_.adopt(*node);
    }
  }

  /// `made` are the new nodes. `conditions` is how many the model had before them.
  void check(const Node& node, const std::vector<Value*>& results, std::span<Node* const> made,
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

  bool replace(const Node& node, Graph& graph) {
    const Record* record = cx_.registry.find(name_for_packs(node));
    if (record == nullptr || std::ranges::count(record->entries, kind_, &Entry::kind) == 0) return false;
    const std::size_t first = graph.nodes.size();
    const std::size_t conditions = model_.conditions.size();
    std::vector<Attempt> rejected;
    builder_.set_origin(node.origin);
    const std::vector<Value*> results =
        dispatcher_.replace(node, node.outputs.size(), kind_, rejected, [&](const std::vector<Value*>& values) {
          check(node, values, std::span(graph.nodes).subspan(first), conditions);
        });
    if (results.empty()) std::ranges::copy(dispatcher_.ranking(*record, kind_).excluded, std::back_inserter(rejected));
    if (node.origin != nullptr) {
      for (Attempt& attempt : rejected) cx_.lowered->declined_rewrites.emplace(node.origin->name, std::move(attempt));
    }
    if (results.empty()) return false;

    const std::span<Node* const> made = std::span(graph.nodes).subspan(first);
    for (Node* each : made) readers_.add(*each);
    for (std::size_t i = 0; i < results.size(); ++i) {
      const Value* old = node.outputs[i];
      if (old == nullptr) continue;
      if (old->type.dims && std::ranges::count(made, results[i]->producer) > 0)
        builder_.refine(results[i], *old->type.dims);
      readers_.redirect(old, results[i]);
    }
    readers_.release(node);
    changed_ = true;
    return true;
  }

  Model& model_;
  PassContext& cx_;
  opw_entry_kind kind_;
  std::function<bool(const Node&)> is_offered_;
  Readers readers_;
  /// The nodes that the walk has not passed, and those that it has replaced.
  std::unordered_set<const Node*> waiting_;
  Dispatcher dispatcher_;
  Builder& builder_;
  bool changed_ = false;
};

}  // namespace

bool apply_rewrites(Model& model, PassContext& cx) {
  const auto has_rewrites = [&](const auto& plugin) {
    return (cx.explains || cx.registry.is_on(*plugin)) && plugin->find(OPW_ENTRY_REWRITE) != nullptr;
  };
  return std::ranges::any_of(cx.registry.plugins(), has_rewrites) &&
         NodeReplacer(model, cx, OPW_ENTRY_REWRITE, [](const Node&) { return true; }).run();
}

bool expand_vendor_operators(Model& model, PassContext& cx) {
  const auto is_from_vendor = [&](const Node& node) { return is_vendor_operator(node, cx.registry); };
  // An expansion may write further operators of its domain.
  constexpr int most_rounds = 8;
  int rounds = 0;
  while (rounds < most_rounds && NodeReplacer(model, cx, OPW_ENTRY_EXPANSION, is_from_vendor).run()) ++rounds;
  return rounds > 0;
}

bool is_vendor_operator(const Node& node, const Registry& registry) {
  if (node.domain.empty() || node.domain == declared_standard_domain) return false;
  const Entry* expansion = registry.entry(registry.find(name_for_packs(node)), OPW_ENTRY_EXPANSION);
  return expansion != nullptr && !expansion->plugin->built_in;
}

}  // namespace opweave::impl
