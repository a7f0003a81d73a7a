// Reads a config file.
#include "config/load.hpp"

#include <yaml-cpp/yaml.h>

#include <cerrno>
#include <fstream>
#include <set>
#include <system_error>

#include "config/options.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = 1U << 24U;

std::string read_file(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  std::string chunk(1U << 14U, '\0');
  while (stream && text.size() <= largest_file) {
    stream.read(chunk.data(), std::ssize(chunk));
    text.append(chunk, 0, static_cast<std::size_t>(stream.gcount()));
  }
  if (text.size() > largest_file) throw ConfigError(cat(file.string(), ": too large to be a YAML config"));
  if (!stream.eof()) {
    throw ConfigError(cat("cannot read the config ", file.string(), ": ", std::generic_category().message(errno)));
  }
  return text;
}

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
  std::set<std::string> seen;
  for (const auto& member : node) {
    pairs.push_back({scalar_of(member.first), join(scalars_of(member.second), ",")});
    if (!seen.insert(pairs.back().name).second) throw ConfigError(cat("'", pairs.back().name, "' is given twice"));
  }
  return pairs;
}

std::vector<Setting> settings_of(const YAML::Node& node, const OptionEntry& entry) {
  if (entry.form == Form::mapping) return pairs_of(node, entry.option);
  if (entry.form == Form::yaml) return {{"", YAML::Dump(node)}};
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

}  // namespace

Config parse_config(const std::string& text, const fs::path& file) {
  Config config;
  int line = 0;
  const auto located = [&](std::string_view message) {
    return ConfigError(cat(file.string(), ':', std::max(line, 0) + 1, ": ", message));
  };
  try {
    std::set<std::string_view> seen;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (document.IsNull()) continue;
      line = document.Mark().line;
      if (!document.IsMap()) throw ConfigError("a config holds keys and values, such as 'opset: 17'");
      for (const auto& member : document) {
        line = member.first.Mark().line;
        assign_member(config, member.first, member.second, file.parent_path(), seen);
      }
    }
  } catch (const YAML::Exception& error) {
    line = error.mark.line;
    throw located("not valid YAML: " + error.msg);
  } catch (const ConfigError& error) {
    throw located(error.what());
  }
  return config;
}

}  // namespace opweave::core

namespace opweave {

Config Config::load(const std::filesystem::path& file) { return core::parse_config(core::read_file(file), file); }

}  // namespace opweave
