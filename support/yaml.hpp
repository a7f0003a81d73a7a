// The one reader of YAML, for configs, rules and profiles.
#pragma once

#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <opweave/config.hpp>
#include <string>
#include <string_view>

namespace opweave::impl {

/// The text's content, or a null node if it has none. Several documents are read as one mapping. No key stands twice
/// at any depth, every scalar is UTF-8, and the tree is finite. Throws ConfigError, as "NAME:LINE: cause".
YAML::Node parse_yaml(const std::string& text, std::string_view name);
/// The same for a file, which messages call `what`.
YAML::Node read_yaml(const std::filesystem::path& file, std::string_view what = "the file");

/// Whether a scalar is text whatever it looks like, as "1" in quotes is.
bool is_quoted(const YAML::Node& scalar);
/// Text that parses to the same nodes. Unlike YAML::Dump, it keeps quotes.
std::string yaml_text(const YAML::Node& node);

}  // namespace opweave::impl
