// Offers single nodes to the packs' rewrites and expansions.
#include <algorithm>

#include "exporter/passes/onnx/rewrites/node_replacer.hpp"

namespace opweave::impl {
namespace {

/// `kind` says which entries get the nodes.
bool offer_nodes(Model& model, PassContext& cx, opw_entry_kind kind,
                 const std::function<bool(const Node&)>& is_offered) {
  NodeReplacer replacer(model, cx);
  return replacer.run([&](const Node& node, const NodeReplacer::Check& check) -> std::vector<Value*> {
    const Record* record = is_offered(node) ? cx.registry.find(name_for_packs(node)) : nullptr;
    if (record == nullptr || std::ranges::count(record->entries, kind, &Entry::kind) == 0) return {};
    std::vector<Attempt> rejected;
    std::vector<Value*> results = replacer.dispatcher.replace(node, node.outputs.size(), kind, rejected, check);
    if (results.empty())
      std::ranges::copy(replacer.dispatcher.ranking(*record, kind).excluded, std::back_inserter(rejected));
    if (node.origin != nullptr) {
      for (Attempt& attempt : rejected) cx.lowered->declined_rewrites.emplace(node.origin->name, std::move(attempt));
    }
    return results;
  });
}

}  // namespace

bool apply_rewrites(Model& model, PassContext& cx) {
  const auto has_rewrites = [&](const auto& plugin) {
    return (cx.explains || cx.registry.is_on(*plugin)) && std::ranges::any_of(plugin->entries, [](const Entry& entry) {
             return entry.kind == OPW_ENTRY_REWRITE && entry.name != whole_graph;
           });
  };
  return std::ranges::any_of(cx.registry.plugins(), has_rewrites) &&
         offer_nodes(model, cx, OPW_ENTRY_REWRITE, [](const Node&) { return true; });
}

bool expand_vendor_operators(Model& model, PassContext& cx) {
  const auto is_from_vendor = [&](const Node& node) { return is_vendor_operator(node, cx.registry); };
  // An expansion may write further operators of its domain.
  constexpr int most_rounds = 8;
  int rounds = 0;
  while (rounds < most_rounds && offer_nodes(model, cx, OPW_ENTRY_EXPANSION, is_from_vendor)) ++rounds;
  return rounds > 0;
}

bool is_vendor_operator(const Node& node, const Registry& registry) {
  if (node.domain.empty() || node.domain == declared_standard_domain) return false;
  const Entry* expansion = registry.entry(registry.find(name_for_packs(node)), OPW_ENTRY_EXPANSION);
  return expansion != nullptr && !expansion->plugin->built_in;
}

}  // namespace opweave::impl
