#include "core/plugins/options.hpp"

#include <algorithm>

#include "support/errors.hpp"
#include "support/text.hpp"
#include "support/yaml.hpp"

namespace opweave::impl {
namespace {

std::string key_of(const Entry& option) { return cat(option.plugin->name, '.', option.name); }

template <class T>
T parsed_as(const Entry& option, std::string_view text, std::string_view expected) {
  T value{};
  if (!YAML::convert<T>::decode(YAML::Node(std::string(trim(text))), value))
    throw ExportError(Diagnostic::bad_config,
                      cat("the option ", key_of(option), " takes ", expected, ", not '", text, "'"));
  return value;
}

}  // namespace

Datum parse_option(const Entry& option, std::string_view text, Arena& arena) {
  if (option.number == OPW_BOOL) return bool_datum(parsed_as<bool>(option, text, "true or false"));
  if (option.number == OPW_INT) return int_datum(parsed_as<std::int64_t>(option, text, "an integer"));
  if (option.number == OPW_FLOAT) return float_datum(parsed_as<double>(option, text, "a number"));
  return arena.text(text);
}

Datum option_of(const Plugin& plugin, std::string_view name, const std::map<std::string, std::string>& given,
                Arena& arena) {
  for (const Entry& entry : plugin.entries) {
    if (entry.kind != OPW_ENTRY_OPTION || entry.name != name) continue;
    const auto found = given.find(key_of(entry));
    return parse_option(entry, found != given.end() ? found->second : entry.text, arena);
  }
  throw PluginError(cat("it asked for the option '", name, "', which it does not declare"));
}

void check_pack_options(const std::map<std::string, std::string>& given,
                        const std::vector<std::shared_ptr<const Plugin>>& plugins) {
  if (given.empty()) return;
  std::map<std::string, const Entry*> options;
  std::vector<std::string> keys;
  for (const auto& plugin : plugins) {
    for (const Entry& entry : plugin->entries) {
      if (entry.kind == OPW_ENTRY_OPTION) options.emplace(keys.emplace_back(key_of(entry)), &entry);
    }
  }
  Arena arena;
  for (const auto& [key, value] : given) {
    const auto is_unloaded_owner = [&](const auto& plugin) {
      return !plugin->loaded && key.starts_with(plugin->name + '.');
    };
    if (const auto found = options.find(key); found != options.end()) {
      parse_option(*found->second, value, arena);
    } else if (std::ranges::none_of(plugins, is_unloaded_owner)) {
      throw ExportError(Diagnostic::bad_config,
                        cat("no pack has the option '", key, "'",
                            keys.empty() ? "" : cat(": there are ", join(keys, ", "), suggestion(key, keys))));
    }
  }
}

}  // namespace opweave::impl
