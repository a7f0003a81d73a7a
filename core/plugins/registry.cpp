#include "core/plugins/registry.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace opweave::impl {

RuleInfo describe_rule(const Entry& rule) {
  RuleInfo info{rule.name, rule.plugin->name, rule.since, rule.plugin->built_in};
  if (rule.kind == OPW_ENTRY_EXPANSION) info.kind = "expansion";
  if (rule.kind == OPW_ENTRY_PATTERN) info.kind = "pattern";
  if (rule.kind == OPW_ENTRY_REWRITE) info.kind = "rewrite";
  if (rule.file == nullptr) return info;
  // The way from the build's folder to the sources tells nobody anything.
  std::string_view file = rule.file;
  while (file.starts_with("../")) file.remove_prefix(3);
  info.source = cat(file, ':', rule.line);
  return info;
}

bool Registry::acts_at(const Plugin& plugin, int opset) const {
  const auto first = first_opsets_.find(&plugin);
  return is_on(plugin) && (first == first_opsets_.end() || first->second <= opset);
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
  const std::string_view name = without_overload(record.name);
  for (const Record* listed : {&record, name != record.name ? find(name) : nullptr}) {
    if (listed == nullptr) continue;
    for (const Entry* entry : listed->entries) {
      if (entry->kind != OPW_ENTRY_BLACKLIST_SOURCE || entry->since > opset || !acts_at(*entry->plugin, opset) ||
          (listed != &record && entry->default_overload)) {
        continue;
      }
      const int above = layers_.at(entry->plugin) - layers_.at(rule.plugin);
      if (above > 0 || (above == 0 && rule.since < entry->since)) return entry;
    }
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
    } else if (!acts_at(*rule->plugin, opset)) {
      exclude(Loss::opset, cat("needs opset ", std::max(rule->since, first_opsets_.at(rule->plugin))));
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
           acts_at(*entry->plugin, opset);
  });
  return found != record->entries.end() ? *found : nullptr;
}

}  // namespace opweave::impl
