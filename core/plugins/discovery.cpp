#include "core/plugins/discovery.hpp"

#include <algorithm>
#include <cstdlib>

#include "ir/legality/target.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> files_in(const fs::path& folder, const std::vector<fs::path>& extensions) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (std::ranges::count(extensions, entry.path().extension()) > 0) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

ProfileScope profile_scope(const Plugins& plugins) {
  ProfileScope scope;
  for (const auto& plugin : plugins) {
    for (const Entry& entry : plugin->entries) {
      if (entry.kind == OPW_ENTRY_PROFILE) scope.profiles.emplace(entry.name, FoundProfile{entry.text, plugin->name});
      if (entry.kind == OPW_ENTRY_TARGET_OPERATOR && entry.name == declared_standard_domain)
        scope.operators.emplace(trim(std::string_view(entry.text).substr(0, entry.text.find('('))));
    }
  }
  return scope;
}

std::vector<fs::path> plugin_path(const Config& config) {
  std::vector<fs::path> folders = config.plugin_dirs;
  // An empty entry would mean the current folder to a shell. It does not here: loading a library runs its code.
  const char* variable = std::getenv("OPWEAVE_PLUGIN_PATH");  // NOLINT(concurrency-mt-unsafe)
  for (const std::string_view folder : split(variable != nullptr ? variable : "", ":")) folders.emplace_back(folder);
  folders.push_back(installed_plugin_folder());
  return folders;
}

void FoundPlugins::scan(const fs::path& path) {
  const auto skip = [&](const fs::path& what, std::string_view why) {
    problems.push_back({.id = Diagnostic::skipped_plugin,
                        .severity = Severity::warning,
                        .message = cat("skipped ", what.string(), ": ", why)});
  };
  try {
    if (!fs::exists(path)) {
      skip(path, "there is no such file or folder");
      return;
    }
    const bool is_folder = fs::is_directory(path);
    if (is_folder) {
      for (const fs::path& file : files_in(path, {".yaml", ".yml"})) profiles.emplace(file.stem().string(), file);
    }
    for (const fs::path& library : is_folder ? files_in(path, {".so", ".dylib", ".dll"}) : std::vector{path}) {
      try {
        const auto is_same_file = [&](const auto& other) {
          std::error_code missing;
          return fs::equivalent(other->path, library, missing);
        };
        if (std::ranges::any_of(plugins, is_same_file)) continue;
        const bool built_in = is_built_in(library);
        const std::shared_ptr<Plugin> plugin = load_plugin(library, built_in ? std::vector<std::string>() : disabled);
        plugin->built_in = built_in;
        const auto earlier = std::ranges::find(plugins, plugin->name, &Plugin::name);
        // Between folders the order is the user's choice. Within one it is only the alphabet's.
        if (earlier != plugins.end() && (*earlier)->path.parent_path() == library.parent_path() && !built_in &&
            plugin->loaded) {
          skip(library, cat("the pack '", plugin->name, "' is taken from ", (*earlier)->path.filename().string(),
                            " in the same folder; remove one of the two"));
        }
        plugins.push_back(plugin);
      } catch (const std::exception& error) {
        skip(library, error.what());
      }
    }
  } catch (const std::exception& error) {
    skip(path, error.what());
  }
}

}  // namespace opweave::impl
