// Reads a config file.
#include "config/load.hpp"

#include <set>

#include "config/options.hpp"
#include "config/yaml.hpp"
#include "support/text.hpp"

namespace opweave::core {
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

/// A mapping may also be written as its flag is: NAME=VALUE, or a list of those.
std::vector<Setting> pairs_of(const YAML::Node& node, const Option& option) {
  std::vector<Setting> pairs;
  if (!node.IsMap()) {
    for (const std::string& text : scalars_of(node)) pairs.push_back(parse_pair(text, option));
    return pairs;
  }
  for (const auto& member : node) pairs.push_back({scalar_of(member.first), join(scalars_of(member.second), ",")});
  return pairs;
}

std::vector<Setting> settings_of(const YAML::Node& node, const OptionEntry& entry) {
  if (entry.form == Form::mapping) return pairs_of(node, entry.option);
  if (entry.form == Form::yaml) return {{"", yaml_text(node)}};
  if (entry.form == Form::single) return {{"", scalar_of(node)}};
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
    entry.assign(config, {settings_of(value, entry), folder});
  } catch (const ConfigError& error) {
    throw ConfigError(cat(entry.option.key, ": ", error.what()));
  }
}

Config config_of(const YAML::Node& root, const fs::path& file) {
  Config config;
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

Config parse_config(const std::string& text, const fs::path& file) {
  return config_of(parse_yaml(text, file.string()), file);
}

}  // namespace opweave::core

namespace opweave {

Config Config::load(const std::filesystem::path& file) { return core::config_of(core::read_yaml(file), file); }

}  // namespace opweave
