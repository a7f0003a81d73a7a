// Which packs are on, and in which layer. A pack that is neither built in nor named may only fill gaps.
#include <algorithm>

#include "core/plugins/registry.hpp"
#include "ir/legality/target.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

// Layers, from the bottom. Each named pack and each override has one of its own, above these.
constexpr int found_layer = 0;
constexpr int opset_layer = 1;
constexpr int built_in_layer = 2;

/// Whether the entry's name is that of a source operator or an ONNX one.
bool names_an_operator(const Entry& entry) {
  constexpr auto others =
      std::to_array<opw_entry_kind>({OPW_ENTRY_HARMLESS, OPW_ENTRY_COVERS, OPW_ENTRY_DOMAIN, OPW_ENTRY_TARGET_OPERATOR,
                                     OPW_ENTRY_READER, OPW_ENTRY_VERIFIER, OPW_ENTRY_PROFILE, OPW_ENTRY_OPTION,
                                     OPW_ENTRY_VERSION, OPW_ENTRY_IR_VERSION, OPW_ENTRY_WEIGHTS});
  return std::ranges::count(others, entry.kind) == 0;
}

/// The others describe an operator at every opset.
bool depends_on_opset(const Entry& entry) {
  constexpr auto kinds =
      std::to_array<opw_entry_kind>({OPW_ENTRY_RULE, OPW_ENTRY_EXPANSION, OPW_ENTRY_REWRITE, OPW_ENTRY_PATTERN,
                                     OPW_ENTRY_BLACKLIST_SOURCE, OPW_ENTRY_BLACKLIST_ONNX});
  return std::ranges::count(kinds, entry.kind) > 0;
}

/// "aten::add" for "aten::add_.Tensor" and "aten::add.out", whose rules serve them. Empty for a functional operator.
std::string_view functional_name(std::string_view op) {
  std::string_view name = without_overload(op);
  if (op.substr(name.size()).find("out") != std::string_view::npos) return name;
  return name.ends_with('_') && !name.ends_with("__") ? name.substr(0, name.size() - 1) : "";
}

}  // namespace

Registry::Registry(const Plugins& found, const Plugins& overrides, const Config& config) : disabled_(config.disable) {
  choose_copies(found, config);
  plugins_.insert(plugins_.end(), overrides.begin(), overrides.end());
  for (const auto& plugin : plugins_) {
    for (const Entry& entry : plugin->entries) {
      if (!names_an_operator(entry)) continue;
      records_.try_emplace(entry.name, Record{entry.name, {}}).first->second.entries.push_back(&entry);
    }
  }
  assign_layers(overrides, config);
  check_disabled_rules();
  const auto outranks = [&](const Entry* a, const Entry* b) {
    if (a->plugin != b->plugin && layers_[a->plugin] != layers_[b->plugin])
      return layers_[a->plugin] > layers_[b->plugin];
    return a->since > b->since;
  };
  for (auto& [name, record] : records_) std::ranges::stable_sort(record.entries, outranks);
}

void Registry::choose_copies(const Plugins& found, const Config& config) {
  for (const auto& plugin : found) {
    const auto first = std::ranges::find(plugins_, plugin->name, &Plugin::name);
    if (first == plugins_.end()) {
      plugins_.push_back(plugin);
    } else if (plugin->built_in && std::ranges::count(config.packs, plugin->name) == 0) {
      hidden_.push_back(*first);
      plugins_.erase(first);
      plugins_.push_back(plugin);
    } else {
      hidden_.push_back(plugin);
    }
  }
}

const Plugin* Registry::named(std::string_view name) const {
  std::vector<std::string> names;
  for (const auto& plugin : plugins_) {
    if (plugin->name == name) return plugin.get();
    names.push_back(plugin->name);
  }
  throw ExportError(Diagnostic::missing_pack,
                    cat("no pack named '", name, "' was found in the plugin folders", suggestion(name, names)));
}

bool Registry::is_covered(int opset) const {
  return std::ranges::any_of(all(OPW_ENTRY_COVERS),
                             [&](const Entry* range) { return range->since <= opset && opset <= range->number; });
}

void Registry::assign_layers(const Plugins& overrides, const Config& config) {
  const auto is_built_in_opset_pack = [](const Plugin& plugin) {
    return plugin.built_in && plugin.find(OPW_ENTRY_COVERS) != nullptr;
  };
  for (const auto& plugin : plugins_) layers_[plugin.get()] = is_built_in_opset_pack(*plugin) ? opset_layer : off;
  const auto competes_here = [&](const Entry& entry) { return competes(entry); };
  for (const auto& plugin : plugins_) {
    if (plugin->built_in && !is_on(*plugin) && std::ranges::none_of(plugin->entries, competes_here))
      layers_[plugin.get()] = built_in_layer;
  }
  // What the user has switched off still keeps a pack that nobody named from taking its place.
  Plugins candidates;
  for (const auto& plugin : plugins_) {
    const bool is_chosen = plugin->built_in || std::ranges::count(config.packs, plugin->name) > 0 ||
                           std::ranges::count(overrides, plugin) > 0;
    if (is_chosen || std::ranges::count(disabled_, plugin->name) > 0) continue;
    if (plugin->find(OPW_ENTRY_COVERS) != nullptr || std::ranges::none_of(plugin->entries, competes_here))
      candidates.push_back(plugin);
  }

  int top = built_in_layer;
  for (const std::string& name : config.packs) {
    const Plugin* plugin = named(name);
    const Entry* range = plugin->find(OPW_ENTRY_COVERS);
    if (range != nullptr && is_on(*plugin)) continue;
    layers_[plugin] = range != nullptr && !is_covered(range->since) ? opset_layer : ++top;
  }
  for (const auto& plugin : overrides) layers_[plugin.get()] = ++top;
  for (const std::string& item : disabled_) {
    if (item.find("::") == std::string::npos) layers_[named(item)] = off;
  }

  const auto end_of_cover = [&] {
    int opset = lowest_opset;
    constexpr int beyond_belief = 1000;
    while (opset < beyond_belief && is_covered(opset)) ++opset;
    return opset - 1;
  };
  last_chosen_opset_ = end_of_cover();
  admit_found_packs(candidates);
  last_opset_ = candidates.empty() ? last_chosen_opset_ : end_of_cover();
}

void Registry::admit_found_packs(const Plugins& candidates) {
  for (const auto& plugin : candidates) {
    const Entry* range = plugin->find(OPW_ENTRY_COVERS);
    if (range == nullptr) {
      layers_[plugin.get()] = found_layer;
      continue;
    }
    int first = std::max(range->since, lowest_opset);
    while (first <= range->number && is_covered(first)) ++first;
    if (first > range->number) continue;
    for (const Entry& entry : plugin->entries) {
      if (depends_on_opset(entry) || !competes(entry)) continue;
      std::vector<const Entry*>& entries = records_.at(entry.name).entries;
      // A rule of another pack may need this schema.
      const auto is_others = [&](const Entry* other) { return other->plugin != plugin.get(); };
      if (entry.kind != OPW_ENTRY_OPERATOR || std::ranges::count(entries, entry.kind, &Entry::kind) > 1 ||
          std::ranges::none_of(entries, is_others)) {
        std::erase(entries, &entry);
      }
    }
    first_opsets_[plugin.get()] = first;
    layers_[plugin.get()] = opset_layer;
  }
}

/// Whether the entry could change a model that the built-in packs convert without it.
bool Registry::competes(const Entry& entry) const {
  if (!names_an_operator(entry)) return false;
  if (entry.kind == OPW_ENTRY_BLACKLIST_ONNX || entry.kind == OPW_ENTRY_REWRITE) return true;
  // With one more expansion, a rule succeeds that used to give way to the next.
  if (entry.kind == OPW_ENTRY_EXPANSION && !entry.plugin->built_in && entry.name.find("::") == std::string::npos)
    return true;
  const opw_entry_kind rival = entry.kind == OPW_ENTRY_EXPANSION ? OPW_ENTRY_EXPANSION : OPW_ENTRY_RULE;
  const auto has_rival = [&](const Record* record) {
    return record != nullptr && std::ranges::any_of(record->entries, [&](const Entry* other) {
             const int layer = layers_.at(other->plugin);
             return other->kind == rival && (entry.plugin->built_in ? layer == opset_layer : layer >= opset_layer);
           });
  };
  if (has_rival(find(entry.name))) return true;
  if (entry.plugin->built_in) return false;
  const std::string_view functional = functional_name(entry.name);
  const bool covers_overloads = entry.kind == OPW_ENTRY_BLACKLIST_SOURCE;
  return has_rival(find(without_overload(entry.name))) || std::ranges::any_of(records_, [&](const auto& other) {
           const std::string_view name = without_overload(other.first);
           return (name == functional || (covers_overloads && name == entry.name)) && has_rival(&other.second);
         });
}

void Registry::check_disabled_rules() const {
  for (const std::string_view item : disabled_) {
    if (item.find("::") == std::string_view::npos) continue;
    const std::size_t slash = item.find('/');
    const Plugin* pack = slash != std::string_view::npos ? named(item.substr(0, slash)) : nullptr;
    const std::string_view op = item.substr(slash + 1);  // npos + 1 is 0
    const auto is_meant = [&](const Entry* entry) {
      return (entry->kind == OPW_ENTRY_RULE || entry->kind == OPW_ENTRY_EXPANSION ||
              entry->kind == OPW_ENTRY_REWRITE) &&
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

}  // namespace opweave::impl
