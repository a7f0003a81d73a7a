// Reads a config file.
#include "exporter/config/load.hpp"

#include <algorithm>
#include <set>

#include "exporter/config/options.hpp"
#include "support/text.hpp"
#include "support/yaml.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

std::string scalar_of(const YAML::Node& node) {
  if (node.IsNull()) throw ConfigError("a value is missing");
  if (!node.IsScalar()) throw ConfigError(cat("expected a single value, not a ", node.IsMap() ? "mapping" : "list"));
  return node.Scalar();
}

/// A single value stands for a list of one.
std::vector<std::string> scalars_of(const YAML::Node& node) {
  if (node.IsMap()) throw ConfigError("expected a list, not a mapping");
  if (!node.IsSequence()) return {scalar_of(node)};
  std::vector<std::string> values;
  for (const YAML::Node& item : node) values.push_back(scalar_of(item));
  return values;
}

/// A list becomes one text with commas, as on the command line.
std::string value_of(const std::string& name, const YAML::Node& node, ValueKind kind) {
  if (kind == ValueKind::names) return scalar_of(node);
  if (kind == ValueKind::lists && node.IsSequence()) {
    for (const YAML::Node& item : node) {
      if (item.IsNull())
        throw ConfigError(
            cat("null in the shape of '", name, "' is no size: give a dynamic dimension a name, such as batch"));
    }
  }
  const std::vector<std::string> items = scalars_of(node);
  for (const std::string& item : items) {
    if (kind != ValueKind::texts || !node.IsSequence() || item.find(',') == std::string::npos) continue;
    throw ConfigError(cat("the list under '", name, "' is joined by commas, but its item '", item,
                          "' holds a comma; give one text instead, such as the list as JSON"));
  }
  return join(items, ",");
}

/// A mapping may also be written as its flag is: NAME=VALUE, or a list of those.
std::vector<Setting> pairs_of(const YAML::Node& node, const OptionEntry& entry) {
  std::vector<Setting> pairs;
  if (!node.IsMap()) {
    for (const std::string& text : scalars_of(node))
      std::ranges::move(parse_pairs(text, entry), std::back_inserter(pairs));
    return pairs;
  }
  for (const auto& member : node) {
    const std::string name = scalar_of(member.first);
    if (entry.option.key == "pack_options" && member.second.IsMap()) {
      for (const auto& option : member.second)
        pairs.push_back({cat(name, '.', scalar_of(option.first)), scalar_of(option.second)});
    } else {
      pairs.push_back({name, value_of(name, member.second, entry.kind)});
    }
  }
  return pairs;
}

std::vector<Setting> settings_of(const YAML::Node& node, const OptionEntry& entry) {
  if (is_mapping(entry.kind)) return pairs_of(node, entry);
  if (entry.kind == ValueKind::yaml) return {{"", yaml_text(node)}};
  if (entry.kind == ValueKind::single) return {{"", scalar_of(node)}};
  std::vector<Setting> settings;
  for (const std::string& value : scalars_of(node)) settings.push_back({"", value});
  return settings;
}

void assign_member(Config& config, const YAML::Node& key, const YAML::Node& value, const fs::path& folder,
                   std::set<std::string_view>& seen) {
  const OptionEntry& entry = option_named(scalar_of(key));
  if (!seen.insert(entry.option.key).second) throw ConfigError(cat("'", entry.option.key, "' is given twice"));
  if (value.IsNull()) return;
  try {
    apply(config, entry, {settings_of(value, entry), folder});
  } catch (const ConfigError& error) {
    throw ConfigError(cat(entry.option.key, ": ", error.what()));
  }
}

Config config_of(const YAML::Node& root, const fs::path& file, Config config) {
  if (root.IsNull()) return config;
  int line = root.Mark().line;
  try {
    if (!root.IsMap()) throw ConfigError("a config holds keys and values, such as 'opset: 17'");
    std::set<std::string_view> seen;
    for (const auto& member : root) {
      line = member.first.Mark().line;
      assign_member(config, member.first, member.second, file.parent_path(), seen);
    }
  } catch (const ConfigError& error) {
    throw ConfigError(cat(file.string(), ':', std::max(line, 0) + 1, ": ", error.what()));
  }
  return config;
}

}  // namespace

Config parse_config(const std::string& text, const fs::path& file, Config base) {
  return config_of(parse_yaml(text, file.string()), file, std::move(base));
}

Config load_config(const fs::path& file) { return config_of(read_yaml(file, "the config"), file, {.file = file}); }

}  // namespace opweave::impl
