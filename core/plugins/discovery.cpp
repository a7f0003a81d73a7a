#include "core/plugins/discovery.hpp"

#include <algorithm>
#include <cstdlib>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> libraries_in(const fs::path& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<fs::path> libraries;
  for (const fs::directory_entry& entry : fs::directory_iterator(path)) {
    const fs::path extension = entry.path().extension();
    if (extension == ".so" || extension == ".dylib" || extension == ".dll") libraries.push_back(entry.path());
  }
  std::ranges::sort(libraries);
  return libraries;
}

}  // namespace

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
    const fs::path installed = installed_plugin_folder();
    for (const fs::path& library : libraries_in(path)) {
      try {
        const std::shared_ptr<Plugin> plugin = load_plugin(library);
        plugin->built_in = fs::weakly_canonical(library).parent_path() == installed;
        const auto earlier = std::ranges::find(plugins, plugin->name, &Plugin::name);
        if (earlier == plugins.end()) {
          plugins.push_back(plugin);
        } else if (const fs::path& first = (*earlier)->path;
                   first.parent_path() == library.parent_path() && !fs::equivalent(first, library)) {
          // Between folders the order is the user's choice. Within one it is only the alphabet's.
          skip(library, cat("the pack '", plugin->name, "' is taken from ", first.filename().string(),
                            " in the same folder; remove one of the two"));
        }
      } catch (const std::exception& error) {
        skip(library, error.what());
      }
    }
  } catch (const std::exception& error) {
    skip(path, error.what());
  }
}

}  // namespace opweave::impl
