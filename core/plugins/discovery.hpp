// Finds plugins, and loads them.
#pragma once

#include "core/plugins/registry.hpp"
#include "ir/legality/profile.hpp"

namespace opweave::impl {

struct FoundPlugins {
  /// In the order in which they were found. Several may have one name.
  Plugins plugins;
  /// The YAML files in the folders, by the profile's name.
  std::map<std::string, std::filesystem::path> profiles;
  /// Config::disable, which keeps the packs that are not built in from being loaded.
  std::vector<std::string> disabled;
  /// A warning for each library that was skipped.
  std::vector<Problem> problems;

  /// Loads each library in a folder, or one library.
  void scan(const std::filesystem::path& path);
};

/// The profiles and the new operators of ONNX that these plugins hold. Of two with one name, the first counts.
ProfileScope profile_scope(const Plugins& plugins);

/// The config's folders, then those of OPWEAVE_PLUGIN_PATH, then the folder of the built-in plugins.
std::vector<std::filesystem::path> plugin_path(const Config& config);

}  // namespace opweave::impl
