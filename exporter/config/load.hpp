// A config from its text.
#pragma once

#include <opweave/config.hpp>

namespace opweave::impl {

/// Sets the keys of `text` on top of `base`. `file` names the text in messages, and paths are relative to its folder.
/// Both throw ConfigError.
Config parse_config(const std::string& text, const std::filesystem::path& file, Config base = {});
Config load_config(const std::filesystem::path& file);

}  // namespace opweave::impl
