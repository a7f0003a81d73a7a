#include <algorithm>
#include <cstdlib>

#include "host/state.hpp"
#include "plugins/check.hpp"
#include "support/text.hpp"

namespace opweave {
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

const char* version() { return OPWEAVE_VERSION; }

Catalog::Catalog() : state_(std::make_shared<State>()) {}

Catalog Catalog::discover(const Config& config) {
  Catalog catalog;
  for (const fs::path& folder : config.plugin_dirs) catalog.scan(folder);
  // An empty entry would mean the current folder to a shell. It does not here: loading a library runs its code.
  const char* variable = std::getenv("OPWEAVE_PLUGIN_PATH");  // NOLINT(concurrency-mt-unsafe)
  for (const std::string_view folder : core::split(variable != nullptr ? variable : "", ":")) catalog.scan(folder);
  core::report_failures(catalog.state_->problems, [&] { catalog.scan(core::installed_plugin_folder()); });
  return catalog;
}

void Catalog::scan(const fs::path& path) {
  const auto skip = [&](const fs::path& what, std::string_view why) {
    state_->problems.push_back({.id = Diagnostic::skipped_plugin,
                                .severity = Severity::warning,
                                .message = core::cat("skipped ", what.string(), ": ", why)});
  };
  try {
    if (!fs::exists(path)) {
      skip(path, "there is no such file or folder");
      return;
    }
    const fs::path installed = core::installed_plugin_folder();
    for (const fs::path& library : libraries_in(path)) {
      try {
        const std::shared_ptr<core::Plugin> plugin = core::load_plugin(library);
        plugin->built_in = fs::weakly_canonical(library).parent_path() == installed;
        const auto earlier = std::ranges::find(state_->plugins, plugin->name, &core::Plugin::name);
        if (earlier == state_->plugins.end()) {
          state_->plugins.push_back(plugin);
        } else if (const fs::path& first = (*earlier)->path;
                   first.parent_path() == library.parent_path() && !fs::equivalent(first, library)) {
          // Between folders the order is the user's choice. Within one it is only the alphabet's.
          skip(library, core::cat("the pack '", plugin->name, "' is taken from ", first.filename().string(),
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

std::vector<Problem> Catalog::check(const fs::path& library) const {
  std::vector<Problem> problems;
  core::report_failures(problems, [&] { problems = core::check_pack(library, state_->plugins); });
  return problems;
}

const std::vector<Problem>& Catalog::problems() const { return state_->problems; }

}  // namespace opweave
