// An exporter's packs and operators.
#include <algorithm>

#include "exporter/host/probe.hpp"
#include "exporter/host/state.hpp"

namespace opweave::impl {
namespace {

std::string kind_of(const Plugin& plugin) {
  if (!plugin.loaded) return "not loaded";
  if (plugin.find(OPW_ENTRY_COVERS) != nullptr) return "opset";
  if (plugin.find(OPW_ENTRY_READER) != nullptr) return "reader";
  if (plugin.find(OPW_ENTRY_WEIGHTS) != nullptr) return "weights";
  if (plugin.find(OPW_ENTRY_VERIFIER) != nullptr) return "verifier";
  const bool converts = plugin.find(OPW_ENTRY_RULE) != nullptr || plugin.find(OPW_ENTRY_REWRITE) != nullptr;
  return !converts && plugin.find(OPW_ENTRY_PROFILE) != nullptr ? "profiles" : "domain";
}

PackInfo info_of(const Plugin& plugin, bool on, bool hidden) {
  const Entry* cover = plugin.find(OPW_ENTRY_COVERS);
  return {.name = plugin.name,
          .path = plugin.path,
          .kind = kind_of(plugin),
          .first_opset = cover != nullptr ? cover->since : 0,
          .last_opset = cover != nullptr ? cover->number : 0,
          .rules = static_cast<std::size_t>(std::ranges::count(plugin.entries, OPW_ENTRY_RULE, &Entry::kind)),
          .built_in = plugin.built_in,
          .on = on,
          .version = version_of(plugin),
          .hidden = hidden};
}

}  // namespace

std::vector<PackInfo> list_packs(const ExporterState& exporter) {
  std::vector<PackInfo> packs;
  if (!exporter.registry) return packs;
  for (const auto& plugin : exporter.registry->plugins())
    packs.push_back(info_of(*plugin, exporter.registry->is_on(*plugin), false));
  for (const auto& plugin : exporter.registry->hidden()) packs.push_back(info_of(*plugin, false, true));
  return packs;
}

std::vector<OperatorInfo> list_operators(const ExporterState& exporter) {
  std::vector<OperatorInfo> operators;
  if (!exporter.registry) return operators;
  const ProfileProbe probe(exporter);
  for (const Record* record : exporter.registry->operators()) {
    const Entry& declaration = **std::ranges::find(record->entries, OPW_ENTRY_OPERATOR, &Entry::kind);
    Ranking ranking = exporter.registry->rank(*record, OPW_ENTRY_RULE, exporter.opset);
    OperatorInfo& info =
        operators.emplace_back(OperatorInfo{declaration.name, declaration.text, declaration.plugin->name});
    if (!ranking.rules.empty()) info.excluded = probe.denials_of(*record);
    if (info.excluded.empty())
      std::ranges::transform(ranking.rules, std::back_inserter(info.rules),
                             [](const Entry* rule) { return describe_rule(*rule); });
    std::ranges::move(ranking.excluded, std::back_inserter(info.excluded));
  }
  return operators;
}

bool has_rule(const ExporterState& exporter, std::string_view op) {
  const Record* record = exporter.registry ? exporter.registry->declared(op) : nullptr;
  return record != nullptr && !exporter.registry->rank(*record, OPW_ENTRY_RULE, exporter.opset).rules.empty();
}

}  // namespace opweave::impl
