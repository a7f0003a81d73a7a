// The one table of options, behind both the flags and the YAML keys.
#pragma once

#include <cstdint>
#include <filesystem>
#include <opweave/config.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opweave::impl {

/// What a flag or a key was given: plain values, or for a mapping NAME and VALUE.
struct Setting {
  std::string name;
  std::string value;
};

struct Settings {
  std::vector<Setting> items;
  /// What relative paths start from.
  std::filesystem::path folder;
};

/// The last three are mappings: to one name each, to lists, and to any text.
enum class ValueKind : std::uint8_t { single, list, yaml, names, lists, texts };
inline bool is_mapping(ValueKind kind) { return kind >= ValueKind::names; }

struct OptionEntry {
  Option option;
  ValueKind kind;
  /// Throws ConfigError, with a message that does not name the option.
  void (*assign)(Config& config, const Settings& settings);
};

std::span<const OptionEntry> option_table();
/// By its key or its flag's name, in any case and with `-` for `_`. Throws ConfigError, with the nearest key.
const OptionEntry& option_named(std::string_view key);
/// Splits "NAME=VALUE" or, unless the values are any text, "NAME=VALUE,NAME=VALUE". Throws ConfigError.
std::vector<Setting> parse_pairs(std::string_view text, const OptionEntry& entry);
/// Checks the settings and assigns them. Throws ConfigError, with a message that does not name the option.
void apply(Config& config, const OptionEntry& entry, const Settings& settings);

/// As Config::set.
void set_option(Config& config, std::string_view key, const std::vector<std::string>& values);

enum class ReportFormat : std::uint8_t { sarif, html };
/// By its extension. Throws ConfigError.
ReportFormat report_format(const std::filesystem::path& file);

}  // namespace opweave::impl
