// What the optimizer's passes share.
#pragma once

#include <unordered_map>

#include "exporter/passes/common/passes.hpp"
#include "ir/builder/simplify/simplify.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl::optimizer {

/// How often each value is read, by a node or as a graph's output. It decides what pays, never what is right.
class Uses {
 public:
  explicit Uses(const Model& model);

  [[nodiscard]] int of(const Value* value) const { return value->id < counts_.size() ? counts_[value->id] : 0; }
  void add(const Value* value, int count);
  void add(const std::vector<Value*>& values, int count);

 private:
  std::vector<int> counts_;
};

/// Calls `visit` for each input of a node and each output of a graph, in `graph` and below. It may change them.
template <class Visit>
void for_each_use(Graph& graph, Visit&& visit) {
  for (Node* node : graph.nodes) {
    for (Value*& input : node->inputs) {
      if (input != nullptr) visit(input);
    }
    for_each_subgraph(*node, [&](Graph& inner) { for_each_use(inner, visit); });
  }
  for (Value*& output : graph.outputs) visit(output);
}

/// Keeps one value for each distinct constant.
class Constants {
 public:
  explicit Constants(Model& model) : model_(model) {}

  Value* add(TensorPtr data, std::string name = {});
  /// Makes all uses of equal constants read one.
  void merge();

 private:
  [[nodiscard]] Value* find(const Tensor& data, bool weight, std::size_t hash) const;

  Model& model_;
  std::unordered_multimap<std::size_t, Value*> by_hash_;
};

/// What folding may still spend.
struct FoldingBudget {
  std::int64_t bytes;         ///< by which the file grows
  std::int64_t elements;      ///< that are computed in memory
  std::int64_t vendor_bytes;  ///< by which it grows for the operands of vendors' operators
};
struct State {
  Constants constants;
  std::optional<FoldingBudget> budget;
};

/// Made by the first pass that asks.
State& state_of(Model& model, PassContext& cx);

/// For each value, whether turning a -0 in it into +0 could change more than the signs of other zeros.
std::vector<bool> zero_sign_matters(const Model& model);

/// A node that is being canonicalized, with the knowledge of who else reads a value.
struct RewriteContext : LocalRewriteContext {
  const Uses& uses;
  Constants& constants;
  /// Puts a node with one output of this type before the current one. Null if the target does not take it.
  std::function<Value*(Node node, Type type)> insert;

  /// The node that computes `value`, if it is the operator `op` and nothing else reads it.
  [[nodiscard]] const Node* sole(const Value* value, std::string_view op) const {
    return value != nullptr && uses.of(value) == 1 ? made_by(value, op) : nullptr;
  }
};

/// Moves a normalization, a scale, a shift, a padding or a transposition into the convolution or product beside it.
Replacement fuse_into_layer(const RewriteContext& cx);
/// Reorders and joins neighbouring nodes, so that fewer elements are computed or moved.
Replacement rearrange(const RewriteContext& cx);

}  // namespace opweave::impl::optimizer
