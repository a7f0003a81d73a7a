// Constant folding. Connected constant nodes form a region, which is folded whole if its results are no larger than
// the constants that it frees. Otherwise the test is put to its part before the growth, and then to each node alone.
#include <algorithm>
#include <unordered_set>

#include "exporter/passes/onnx/optimize/optimizer.hpp"
#include "ir/builder/evaluate/evaluate.hpp"
#include "support/cancellation.hpp"

namespace opweave::impl::optimizer {
namespace {

/// Growth that is too little to count against the budget.
constexpr std::int64_t free_bytes = 4096;
/// The same for work.
constexpr std::int64_t free_elements = 1 << 14;
/// No larger tensor is held in memory.
constexpr std::int64_t most_elements = 1 << 18;
/// Reading a lazy tensor descends through all its steps.
constexpr int most_steps = 32;
/// A nameless constant up to this size, such as a list of axes, does not tie its readers into one region.
constexpr std::int64_t shared_bytes = 256;

/// Whether evaluating the node only makes a lazy tensor.
bool is_lazy(const Node& node) {
  if (node.is("Cast")) return !is_floating(node.inputs[0]->type.dtype) || !is_integer(node.outputs[0]->type.dtype);
  if (node.is("Gather")) return node.inputs[1]->rank() == 0;
  return is_reshape(node) || node.is("Transpose") || node.is("Slice") || node.is("Split") || node.is("Concat");
}

std::int64_t largest(const std::vector<TensorPtr>& tensors) {
  std::int64_t most = 0;
  for (const TensorPtr& tensor : tensors) most = std::max(most, tensor ? tensor->numel() : 0);
  return most;
}

class Folder {
 public:
  Folder(Model& model, Constants& constants, FoldingBudget& budget, const Registry& registry)
      : model_(model), constants_(constants), budget_(budget), uses_(model) {
    for (const Entry* domain : registry.all(OPW_ENTRY_DOMAIN)) {
      if (domain->plugin->built_in || domain->name == declared_standard_domain) continue;
      for_each_node(model.main(), [&](const Node& node) {
        if (node.domain == domain->name) vendors_operands_.insert(node.inputs.begin(), node.inputs.end());
      });
    }
  }

  bool run() {
    for_each_node(model_.main(), [&](const Node& node) { visit(node); });
    if (nodes_.empty()) return false;
    std::vector<std::vector<const Node*>> regions(nodes_.size());
    for (std::size_t i = 0; i < nodes_.size(); ++i) regions[region_of(i)].push_back(nodes_[i]);
    for (const auto& region : regions) {
      if (try_fold(region) || try_fold(before_growth(region))) continue;
      for (const Node* node : region) {
        if (std::ranges::all_of(node->inputs, [&](const Value* input) { return is_stored(input); })) try_fold({node});
      }
    }
    for_each_use(model_.main(), [&](Value*& value) {
      if (!folded_.contains(value)) return;
      Result& result = results_.at(value);
      if (result.constant == nullptr) result.constant = constants_.add(result.data, result.name);
      value = result.constant;
    });
    return !folded_.empty();
  }

 private:
  struct Result {
    TensorPtr data;
    std::string name;  ///< of the weight that it is made from
    int steps = 0;
    Value* constant = nullptr;

    /// A single number with a name is more often a literal than a weight, and is never worth a node.
    [[nodiscard]] bool is_weight() const { return !name.empty() && is_floating(data->dtype()) && data->numel() > 1; }
  };

  [[nodiscard]] bool is_stored(const Value* value) const {
    return value == nullptr || value->is_constant() || folded_.contains(value);
  }

  [[nodiscard]] Result result_of(const Value* value) const {
    if (value == nullptr) return {};
    return value->is_constant() ? Result{value->data, value->name} : results_.at(value);
  }

  /// Evaluates a node in memory, if that fits the budget.
  std::vector<TensorPtr> computed(const Node& node, const std::vector<TensorPtr>& inputs) {
    const std::int64_t limit = std::clamp(budget_.elements, free_elements, most_elements);
    if (largest(inputs) > limit) return {};
    std::vector<TensorPtr> outputs = evaluate(node, inputs, limit);
    const std::int64_t work = std::max(largest(inputs), largest(outputs));
    if (work > free_elements) budget_.elements -= work;
    return outputs;
  }

  void visit(const Node& node) {
    const auto is_known = [&](const Value* input) { return is_stored(input) || results_.contains(input); };
    if (node.checks || node.inputs.empty() || !std::ranges::all_of(node.inputs, is_known)) return;
    const bool lazy = is_lazy(node);
    std::vector<TensorPtr> inputs;
    Result common;
    std::int64_t named_elements = -1;
    for (const Value* input : node.inputs) {
      const Result operand = result_of(input);
      inputs.push_back(operand.data);
      if (lazy) common.steps = std::max(common.steps, operand.steps + 1);
      if (operand.is_weight() && operand.data->numel() > named_elements) {
        common.name = operand.name;
        named_elements = operand.data->numel();
      }
    }
    if (lazy && common.name.empty() && !node.is("Concat")) common.name = result_of(node.inputs[0]).name;
    // A weight stays in the precision that it was saved in. A single float64 is a Python number that is read from one.
    const bool is_number = node.outputs[0]->type.dtype == f64 && inputs[0] && inputs[0]->numel() == 1;
    if (node.is("Cast") && !common.name.empty() && !is_number &&
        bytes_of(node.outputs[0]->type.dtype) > bytes_of(inputs[0]->dtype()))
      return;
    if (common.steps > most_steps) return;
    poll_cancellation();
    std::vector<TensorPtr> outputs = lazy ? evaluate(node, inputs) : computed(node, inputs);
    if (!lazy && outputs.empty() && largest(inputs) > free_elements) {
      // Each operand is computed anew for each node that reads it, so here the steps add up.
      for (const Value* input : node.inputs) common.steps += result_of(input).steps;
      if (++common.steps > most_steps) return;
      if (TensorPtr result = evaluate_lazily(node, inputs)) outputs = {std::move(result)};
    }
    if (outputs.size() != node.outputs.size()) return;
    for (std::size_t i = 0; i < outputs.size(); ++i)
      results_[node.outputs[i]] = {outputs[i], common.name, common.steps};
    join(node);
  }

  void join(const Node& node) {
    const std::size_t index = nodes_.size();
    nodes_.push_back(&node);
    parents_.push_back(index);
    for (const Value* output : node.outputs) touched_by_[output] = index;
    for (const Value* input : node.inputs) {
      if (input == nullptr) continue;
      if (input->is_constant() && !is_weight(*input) && input->data->byte_count() <= shared_bytes) continue;
      const std::size_t other = region_of(touched_by_.try_emplace(input, index).first->second);
      parents_[region_of(index)] = other;
    }
  }

  std::size_t region_of(std::size_t index) {
    while (parents_[index] != index) index = parents_[index] = parents_[parents_[index]];
    return index;
  }

  /// The nodes of a region that come before any which makes much out of little.
  [[nodiscard]] std::vector<const Node*> before_growth(const std::vector<const Node*>& region) const {
    const auto bytes_in = [&](const std::vector<Value*>& values) {
      std::int64_t most = 0;
      for (const Value* value : values) {
        if (value != nullptr) most = std::max(most, result_of(value).data->byte_count());
      }
      return most;
    };
    std::vector<const Node*> early;
    std::unordered_set<const Value*> late;
    for (const Node* node : region) {
      const bool grows = bytes_in(node->outputs) > std::max(free_bytes, bytes_in(node->inputs));
      if (grows || std::ranges::any_of(node->inputs, [&](const Value* input) { return late.contains(input); })) {
        late.insert(node->outputs.begin(), node->outputs.end());
      } else {
        early.push_back(node);
      }
    }
    return early;
  }

  bool try_fold(const std::vector<const Node*>& region) {
    if (region.empty()) return false;
    std::unordered_map<const Value*, int> reads;
    std::unordered_set<const Value*> made;
    for (const Node* node : region) {
      for (const Value* input : node->inputs) ++reads[input];
      made.insert(node->outputs.begin(), node->outputs.end());
    }
    reads.erase(nullptr);
    // An accelerator's compiler needs its kernels' weights as constants, even if one is then stored twice.
    const bool is_for_vendor = std::ranges::any_of(
        made, [&](const Value* value) { return value != nullptr && vendors_operands_.contains(value); });
    // A weight that is rounded to levels shares its scales with the node that dequantizes them.
    const bool quantizes = std::ranges::any_of(region, [](const Node* node) {
      const DType result = node->outputs[0]->type.dtype;
      return node->is("Cast") && is_floating(node->inputs[0]->type.dtype) && (result == i8 || result == u8);
    });
    std::int64_t growth = 0;
    bool shares_weight = false;
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): the order changes no sum
    for (const auto& [value, count] : reads) {
      if (made.contains(value)) continue;
      const Result operand = result_of(value);
      const bool weight = operand.is_weight();
      if (weight && count < uses_.of(value) && !is_for_vendor && !quantizes) return false;
      shares_weight = shares_weight || (weight && count > 1);
      if (count == uses_.of(value)) growth -= operand.data->byte_count();
    }
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): likewise
    for (const Value* value : made) {
      if (uses_.of(value) > reads[value]) growth += results_.at(value).data->byte_count();
    }
    std::int64_t& budget = is_for_vendor ? budget_.vendor_bytes : budget_.bytes;
    if (growth > (shares_weight && !is_for_vendor ? 0 : std::max(free_bytes, budget))) return false;
    if (growth > free_bytes) budget -= growth;
    folded_.merge(made);
    return true;
  }

  Model& model_;
  Constants& constants_;
  FoldingBudget& budget_;
  const Uses uses_;
  std::unordered_map<const Value*, Result> results_;
  std::unordered_set<const Value*> folded_;
  std::unordered_set<const Value*> vendors_operands_;
  /// The evaluated nodes in order, and their regions as disjoint sets.
  std::vector<const Node*> nodes_;
  std::vector<std::size_t> parents_;
  std::unordered_map<const Value*, std::size_t> touched_by_;
};

FoldingBudget folding_budget(Model& model) {
  std::unordered_set<const Value*> seen;
  std::int64_t bytes = 0;
  for_each_use(model.main(), [&](const Value* value) {
    if (value->is_constant() && seen.insert(value).second) bytes += value->data->byte_count();
  });
  return {.bytes = bytes / 100, .elements = std::int64_t{1} << 23, .vendor_bytes = (2 * bytes) + (1 << 20)};
}

}  // namespace
}  // namespace opweave::impl::optimizer

namespace opweave::impl {

bool fold_constants(Model& model, PassContext& cx) {
  optimizer::State& state = optimizer::state_of(model, cx);
  if (!state.budget) state.budget = optimizer::folding_budget(model);
  return optimizer::Folder(model, state.constants, *state.budget, cx.registry).run();
}

}  // namespace opweave::impl
