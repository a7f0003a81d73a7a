#include "exporter/passes/common/deferred.hpp"

#include <algorithm>

namespace opweave::impl {
namespace {

/// The nodes that would have to go.
std::vector<const Node*> left_over(const Model& model, const Target& target) {
  std::vector<const Node*> nodes;
  for_each_node(model.main(), [&](const Node& node) {
    const OperatorSchema* schema = node.domain.empty() && !node.checks ? target.schema("", node.op) : nullptr;
    if (schema == nullptr || (target.is_available(*schema) && !target.check_profile(node))) return;
    // The pass `legalize` sees to these two, which other passes make.
    if (node.origin != nullptr || !(node.is("Identity") || node.is("Cast"))) nodes.push_back(&node);
  });
  return nodes;
}

void tell_declined_rewrites(Lowered& lowered, const std::multimap<std::string, Attempt>& declined) {
  const auto add = [&](std::vector<Attempt>& tried, const std::string& node) {
    for (auto [entry, end] = declined.equal_range(node); entry != end; ++entry) {
      const Attempt& attempt = entry->second;
      const auto is_same = [&](const Attempt& other) {
        return other.rule.source == attempt.rule.source && other.rule.op == attempt.rule.op &&
               other.detail == attempt.detail;
      };
      if (std::ranges::none_of(tried, is_same)) tried.push_back(attempt);
    }
  };
  for (Dispatch& dispatch : lowered.dispatches) add(dispatch.rules_tried, dispatch.location.node);
  for (const auto& [node, problem] : lowered.refused)
    add(lowered.problems[problem].rules_tried, std::string(node->name));
}

}  // namespace

Deferral deferral_for(const Registry& registry, int opset) {
  Deferral deferral;
  for (const Entry* rewrite : registry.all(OPW_ENTRY_REWRITE)) {
    if (rewrite->name != whole_graph &&
        !registry.rank(*registry.find(rewrite->name), OPW_ENTRY_REWRITE, opset).rules.empty())
      deferral.rewritten.insert(rewrite->name);
  }
  deferral.all_denials = !deferral.rewritten.empty();
  return deferral;
}

std::unique_ptr<Lowered> convert_deferring(const Registry& registry, const Target& target,
                                           const std::function<std::unique_ptr<Lowered>(Deferral*)>& convert) {
  // First only the source nodes that such a node came from are held to the target, then its operator everywhere.
  constexpr int rounds_by_origin = 3;
  constexpr int rounds = 5;
  struct Restore {
    const Target& target;
    ~Restore() { target.defer(nullptr); }
  } const restore{target};
  Deferral deferral = deferral_for(registry, target.opset());
  std::multimap<std::string, Attempt> declined;
  for (int round = 0;; ++round) {
    Deferral* current = round < rounds ? &deferral : nullptr;
    deferral.used = false;
    target.defer(current);
    std::unique_ptr<Lowered> lowered = convert(current);
    target.defer(nullptr);
    declined.merge(lowered->declined_rewrites);
    const std::vector<const Node*> left =
        deferral.used && lowered->refused.empty() ? left_over(lowered->model, target) : std::vector<const Node*>();
    if (left.empty()) {
      tell_declined_rewrites(*lowered, declined);
      return lowered;
    }
    for (const Node* node : left) {
      if (node->origin != nullptr) deferral.strict_origins.insert(node->origin->name);
      if (round + 1 >= rounds_by_origin) deferral.strict_operators.insert(node->op);
    }
  }
}

}  // namespace opweave::impl
