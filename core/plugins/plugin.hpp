// A loaded plugin and what it registered.
#pragma once

#include <opweave/abi.h>

#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>

#include "core/plugins/schema.hpp"

namespace opweave::impl {

struct Plugin;

/// The name of an OPW_ENTRY_REWRITE that gets the whole graph.
inline constexpr std::string_view whole_graph = "*";

/// The host's copy of an opw_entry.
struct Entry {
  const Plugin* plugin = nullptr;
  opw_entry_kind kind = OPW_ENTRY_OPERATOR;
  std::string name;
  std::string text;
  int since = 0;
  int number = 0;
  bool default_overload = false;  ///< its name was written with ".default"
  opw_callback callback = nullptr;
  /// Where the callback is written. The text lives as long as the plugin's code.
  const char* file = nullptr;
  int line = 0;
  std::unique_ptr<void, void (*)(void*)> data{nullptr, nullptr};

  /// Of an OPW_ENTRY_OPERATOR, parsed when first needed. Throws ExportError if the text is no schema.
  [[nodiscard]] const Schema& schema() const;

  mutable std::mutex parsing;
  mutable std::unique_ptr<Schema> parsed;
};

struct Plugin {
  std::shared_ptr<void> library;  ///< first, so that it is unloaded last
  std::string name;
  std::filesystem::path path;  ///< empty for one that lives in the host's process
  bool built_in = false;
  bool loaded = true;  ///< false for a file that the config disables, which has no entries
  std::deque<Entry> entries;

  /// Its first entry of a kind, or null.
  [[nodiscard]] const Entry* find(opw_entry_kind kind) const;
};

/// What it states or, if it is built in, opweave's own. Empty if it states none.
std::string version_of(const Plugin& plugin);

/// These throw ExportError, saying why the plugin cannot be used.
/// One whose name is among `disabled`, or whose file's name is, is not loaded.
std::shared_ptr<Plugin> load_plugin(const std::filesystem::path& path, const std::vector<std::string>& disabled = {});
std::shared_ptr<Plugin> describe_plugin(const opw_plugin& description);
std::shared_ptr<Plugin> describe_plugin(const std::string& name,
                                        const std::function<const char*(const opw_api*, opw_pack*)>& describe);

/// What opw_api::add does.
opw_status add_entry(opw_pack* pack, const opw_entry* entry);

/// Whether a library is one of those that opweave installs.
bool is_built_in(const std::filesystem::path& library);
/// The folder in which the built-in plugins are installed, beside this library.
std::filesystem::path installed_plugin_folder();

}  // namespace opweave::impl

/// A plugin that is registering its entries.
struct opw_pack {
  opweave::impl::Plugin* plugin;
  std::string problem;
};
