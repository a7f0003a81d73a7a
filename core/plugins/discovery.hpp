// Finds plugins, and loads them.
#pragma once

#include "core/plugins/registry.hpp"

namespace opweave::impl {

struct FoundPlugins {
  Plugins plugins;
  /// A warning for each library that was skipped.
  std::vector<Problem> problems;

  /// Loads each library in a folder, or one library. Of two packs with one name, the first found stays.
  void scan(const std::filesystem::path& path);
};

/// The config's folders, then those of OPWEAVE_PLUGIN_PATH, then the folder of the built-in plugins.
std::vector<std::filesystem::path> plugin_path(const Config& config);

}  // namespace opweave::impl
