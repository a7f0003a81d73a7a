// A config from its text.
#pragma once

#include <opweave/config.hpp>

namespace opweave::impl {

/// `file` names the text in messages, and paths are relative to its folder. Throws ConfigError.
Config parse_config(const std::string& text, const std::filesystem::path& file);

}  // namespace opweave::impl
