// Shared libraries: the only user of Boost.DLL.
#include <algorithm>
#include <boost/dll/library_info.hpp>
#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>

#include "core/plugins/activity.hpp"
#include "core/plugins/plugin.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// The loader maps a library without a look at its length, and crashes on one that is cut off. The table of sections
/// stands at the file's end.
bool is_whole_library(const std::filesystem::path& path) {
  try {
    return !boost::dll::library_info(path).sections().empty();
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace

std::shared_ptr<Plugin> load_plugin(const std::filesystem::path& path, const std::vector<std::string>& disabled) {
  const auto unloaded = [&](const std::string& name) {
    return std::make_shared<Plugin>(Plugin{.name = name, .path = path, .loaded = false});
  };
  // Loading runs the library's code, and until then the file's name is all that is known of it.
  const std::string stem = path.stem().string();
  if (std::ranges::count(disabled, stem) > 0) return unloaded(stem);
  const Activity activity(stem.c_str(), "");
  constexpr const char* entry_symbol = "opw_pack_entry";
  const auto unusable = [](const auto&... why) { return ExportError(Diagnostic::skipped_plugin, cat(why...)); };
  if (!is_whole_library(path)) {
    throw unusable("it cannot be loaded: it is unreadable, cut off, or no library for this system; copy it again");
  }
  auto library = std::make_shared<boost::dll::shared_library>();
  try {
    library->load(std::filesystem::absolute(path), boost::dll::load_mode::rtld_now | boost::dll::load_mode::rtld_local);
  } catch (const std::exception& error) {
    throw unusable("it cannot be loaded: ", error.what());
  }
  if (!library->has(entry_symbol)) throw unusable("it is not an opweave plugin: it has no ", entry_symbol);
  const opw_plugin* description = library->get<const opw_plugin*()>(entry_symbol)();
  if (description == nullptr) throw unusable("it gives no description of itself");
  if (description->name != nullptr && std::ranges::count(disabled, description->name) > 0)
    return unloaded(description->name);
  std::shared_ptr<Plugin> plugin = describe_plugin(*description);
  plugin->library = std::move(library);
  plugin->path = path;
  return plugin;
}

bool is_built_in(const std::filesystem::path& library) {
  const std::filesystem::path file = std::filesystem::weakly_canonical(library);
  return file.parent_path() == installed_plugin_folder() &&
         std::ranges::count(split(OPWEAVE_BUILT_IN_PLUGINS, " "), file.stem().string()) > 0;
}

std::filesystem::path installed_plugin_folder() {
  const std::filesystem::path binary = std::filesystem::weakly_canonical(boost::dll::this_line_location());
  const std::filesystem::path beside = binary.parent_path() / "opweave";
  // A program that has the core linked in lies in a folder next to lib/.
  return std::filesystem::is_directory(beside) ? beside : binary.parent_path().parent_path() / "lib" / "opweave";
}

}  // namespace opweave::impl
