#include "core/plugins/registry.hpp"

#include <algorithm>

#include "ir/legality/target.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

// Layers, from the bottom. Each named pack and each override has one of its own, above these.
constexpr int opset_layer = 0;
constexpr int gap_filling_layer = 1;

bool is_opset_pack(const Plugin& plugin) { return plugin.find(OPW_ENTRY_COVERS) != nullptr; }

/// Whether the entry's name is that of a source operator or an ONNX one.
bool names_an_operator(const Entry& entry) {
  switch (entry.kind) {
    case OPW_ENTRY_HARMLESS:
    case OPW_ENTRY_COVERS:
    case OPW_ENTRY_DOMAIN:
    case OPW_ENTRY_TARGET_OPERATOR:
    case OPW_ENTRY_READER:
    case OPW_ENTRY_VERIFIER:
    case OPW_ENTRY_PROFILE:
      return false;
    default:
      return true;
  }
}

/// A name without an overload stands for all of them.
bool covers_operator(std::string_view pattern, std::string_view op) {
  return pattern == op || pattern == without_overload(op);
}

}  // namespace

RuleInfo describe_rule(const Entry& rule) { return {rule.name, rule.plugin->name, rule.since, rule.plugin->built_in}; }

Registry::Registry(Plugins found, const Plugins& overrides, const Config& config)
    : plugins_(std::move(found)), disabled_(config.disable) {
  plugins_.insert(plugins_.end(), overrides.begin(), overrides.end());
  for (const auto& plugin : plugins_) {
    for (const Entry& entry : plugin->entries) {
      if (!names_an_operator(entry)) continue;
      records_.try_emplace(entry.name, Record{entry.name, {}}).first->second.entries.push_back(&entry);
    }
  }
  assign_layers(overrides, config);
  const auto outranks = [&](const Entry* a, const Entry* b) {
    if (a->plugin != b->plugin && layers_[a->plugin] != layers_[b->plugin])
      return layers_[a->plugin] > layers_[b->plugin];
    return a->since > b->since;
  };
  for (auto& [name, record] : records_) std::ranges::stable_sort(record.entries, outranks);
}

void Registry::assign_layers(const Plugins& overrides, const Config& config) {
  std::vector<std::string> names;
  for (const auto& plugin : plugins_) {
    names.push_back(plugin->name);
    layers_[plugin.get()] = is_opset_pack(*plugin) ? opset_layer : off;
  }
  const auto named = [&](std::string_view name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) {
      throw ExportError(Diagnostic::missing_pack,
                        cat("no pack named '", name, "' was found in the plugin folders", suggestion(name, names)));
    }
    return plugins_[static_cast<std::size_t>(found - names.begin())].get();
  };
  for (const auto& plugin : plugins_) {
    if (!is_on(*plugin) && only_fills_gaps(*plugin)) layers_[plugin.get()] = gap_filling_layer;
  }
  int top = gap_filling_layer;
  for (const std::string& name : config.packs) {
    if (const Plugin* plugin = named(name); !is_opset_pack(*plugin)) layers_[plugin] = ++top;
  }
  for (const auto& plugin : overrides) layers_[plugin.get()] = ++top;

  for (const std::string_view item : disabled_) {
    if (item.find("::") == std::string_view::npos) {
      layers_[named(item)] = off;
      continue;
    }
    const std::size_t slash = item.find('/');
    const Plugin* pack = slash != std::string_view::npos ? named(item.substr(0, slash)) : nullptr;
    const std::string_view op = item.substr(slash + 1);  // npos + 1 is 0
    const auto is_meant = [&](const Entry* entry) {
      return (entry->kind == OPW_ENTRY_RULE || entry->kind == OPW_ENTRY_EXPANSION) &&
             (pack == nullptr || entry->plugin == pack) && covers_operator(op, entry->name);
    };
    const auto has_rule = [&](const auto& record) { return std::ranges::any_of(record.second.entries, is_meant); };
    if (std::ranges::none_of(records_, has_rule)) {
      throw ExportError(Diagnostic::bad_config,
                        cat("cannot disable '", item, "': ", pack != nullptr ? "that pack has no" : "no pack has a",
                            " rule for ", op, "; `opweave explain ", op, "` lists the rules"));
    }
  }
}

bool Registry::only_fills_gaps(const Plugin& plugin) const {
  return std::ranges::none_of(plugin.entries, [&](const Entry& entry) {
    if (!names_an_operator(entry)) return false;
    if (entry.kind == OPW_ENTRY_BLACKLIST_ONNX) return true;
    const opw_entry_kind rival = entry.kind == OPW_ENTRY_EXPANSION ? OPW_ENTRY_EXPANSION : OPW_ENTRY_RULE;
    return std::ranges::any_of(records_.at(entry.name).entries, [&](const Entry* other) {
      return other->kind == rival && layers_.at(other->plugin) == opset_layer;
    });
  });
}

std::vector<const Entry*> Registry::all(opw_entry_kind kind) const {
  std::vector<const Entry*> entries;
  for (const auto& plugin : plugins_) {
    if (!is_on(*plugin)) continue;
    for (const Entry& entry : plugin->entries) {
      if (entry.kind == kind) entries.push_back(&entry);
    }
  }
  std::ranges::stable_sort(entries, std::greater<>(), [&](const Entry* entry) { return layers_.at(entry->plugin); });
  return entries;
}

std::optional<int> Registry::gap_in_cover(int opset) const {
  const std::vector<const Entry*> ranges = all(OPW_ENTRY_COVERS);
  for (int next = lowest_opset; next <= opset; ++next) {
    if (std::ranges::none_of(ranges, [&](const Entry* range) { return range->since <= next && next <= range->number; }))
      return next;
  }
  return std::nullopt;
}

const Record* Registry::find(std::string_view name) const {
  const auto found = records_.find(name);
  return found != records_.end() ? &found->second : nullptr;
}

const Entry* Registry::entry(const Record* record, opw_entry_kind kind) const {
  if (record == nullptr) return nullptr;
  const auto found = std::ranges::find(record->entries, kind, &Entry::kind);
  return found != record->entries.end() && is_on(*(*found)->plugin) ? *found : nullptr;
}

const Record* Registry::declared(std::string_view op) const {
  for (const std::string_view name : {op, without_overload(op)}) {
    if (const Record* record = find(name); entry(record, OPW_ENTRY_OPERATOR) != nullptr) return record;
  }
  return nullptr;
}

std::vector<const Record*> Registry::overloads(std::string_view op) const {
  std::vector<const Record*> found;
  for (const auto& [name, record] : records_) {
    if (name.starts_with(op) && without_overload(name) == op && entry(&record, OPW_ENTRY_OPERATOR) != nullptr) {
      found.push_back(&record);
    }
  }
  std::ranges::sort(found, {}, &Record::name);
  return found;
}

std::vector<const Record*> Registry::operators() const {
  std::vector<const Record*> found;
  for (const auto& [name, record] : records_) {
    if (std::ranges::count(record.entries, OPW_ENTRY_OPERATOR, &Entry::kind) > 0) found.push_back(&record);
  }
  std::ranges::sort(found, {}, &Record::name);
  return found;
}

bool Registry::is_disabled(const Entry& rule) const {
  return std::ranges::any_of(disabled_, [&](std::string_view item) {
    const std::size_t slash = item.find('/');
    if (slash == std::string_view::npos) {  // the user's own rules stay: they are why others are switched off
      return covers_operator(item, rule.name) && !rule.plugin->path.empty();
    }
    return item.substr(0, slash) == rule.plugin->name && covers_operator(item.substr(slash + 1), rule.name);
  });
}

const Entry* Registry::blacklisting(const Record& record, const Entry& rule, int opset) const {
  for (const Entry* entry : record.entries) {
    if (entry->kind != OPW_ENTRY_BLACKLIST_SOURCE || entry->since > opset || !is_on(*entry->plugin)) continue;
    const int above = layers_.at(entry->plugin) - layers_.at(rule.plugin);
    if (above > 0 || (above == 0 && rule.since < entry->since)) return entry;
  }
  return nullptr;
}

Ranking Registry::rank(const Record& record, opw_entry_kind kind, int opset) const {
  Ranking ranking;
  for (const Entry* rule : record.entries) {
    if (rule->kind != kind) continue;
    const auto exclude = [&](Loss why, std::string detail) {
      ranking.excluded.push_back({describe_rule(*rule), why, std::move(detail)});
    };
    if (!is_on(*rule->plugin)) {
      exclude(Loss::switched_off, cat("the pack '", rule->plugin->name, "' is found but off"));
    } else if (is_disabled(*rule)) {
      exclude(Loss::switched_off, "the config disables it");
    } else if (rule->since > opset) {
      exclude(Loss::opset, cat("needs opset ", rule->since));
    } else if (const Entry* entry = blacklisting(record, *rule, opset)) {
      exclude(Loss::blacklist,
              cat("blacklisted from opset ", entry->since, " by '", entry->plugin->name, "': ", entry->text));
    } else {
      const Entry* before = ranking.rules.empty() ? nullptr : ranking.rules.back();
      // A rule of a higher layer is the user's way to settle a tie.
      if (before != nullptr && before->plugin != rule->plugin && before->since == rule->since &&
          layers_.at(rule->plugin) == layers_.at(ranking.rules.front()->plugin)) {
        ranking.tie = cat("the packs '", before->plugin->name, "' and '", rule->plugin->name, "' both have a rule for ",
                          record.name, " since opset ", rule->since, "; choose one with --pack or --disable");
      }
      ranking.rules.push_back(rule);
    }
  }
  return ranking;
}

const Entry* Registry::changed_since(std::string_view onnx_op, int since, int opset) const {
  const Record* record = find(onnx_op);
  if (record == nullptr) return nullptr;
  const auto found = std::ranges::find_if(record->entries, [&](const Entry* entry) {
    return entry->kind == OPW_ENTRY_BLACKLIST_ONNX && since < entry->since && entry->since <= opset &&
           is_on(*entry->plugin);
  });
  return found != record->entries.end() ? *found : nullptr;
}

}  // namespace opweave::impl
