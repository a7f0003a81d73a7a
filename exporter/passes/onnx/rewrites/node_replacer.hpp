// One walk along the flow of data, in which the packs' code may replace each node.
#pragma once

#include <unordered_set>

#include "core/dispatch/dispatcher.hpp"
#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

/// Who reads each value, with the place that holds it. The reads of dead nodes are taken back.
class Readers {
 public:
  explicit Readers(Graph& main) { add(main); }

  /// With null for an output of a graph.
  std::vector<const Node*> of(const Value* value);
  void add(Node& node);
  void redirect(const Value* from, Value* to);
  /// For a node that is dropped, and then for each that only it has read.
  void release(const Node& dropped);

 private:
  struct Read {
    const Node* node;
    Value** place;
  };

  void add(Graph& graph);
  bool is_dead(const Node& node);

  std::unordered_map<const Value*, std::vector<Read>> reads_;
};

class NodeReplacer {
 public:
  /// Throws Decline or PluginError unless these values can replace the current node's outputs.
  using Check = std::function<void(const std::vector<Value*>&)>;
  /// Emits through `dispatcher`, and returns the checked values that replace a node's outputs, or none.
  using Offer = std::function<std::vector<Value*>(const Node&, const Check&)>;

  NodeReplacer(Model& model, PassContext& cx);

  /// Whether any node was replaced. It leaves dead nodes, and runs only once.
  bool run(const Offer& offer);

  Dispatcher dispatcher;

 private:
  void walk(Graph& graph, const Offer& offer);
  bool replace(const Node& node, Graph& graph, const Offer& offer);
  /// `made` are the new nodes. `conditions` is how many the model had before them.
  void check(const Node& node, const std::vector<Value*>& results, std::span<Node* const> made,
             std::size_t conditions) const;

  Model& model_;
  Readers readers_;
  /// The nodes that the walk has not passed, and those that it has replaced.
  std::unordered_set<const Node*> waiting_;
  bool started_ = false;
  bool changed_ = false;
};

}  // namespace opweave::impl
