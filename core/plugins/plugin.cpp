#include "core/plugins/plugin.hpp"

#include <algorithm>

#include "core/plugins/activity.hpp"
#include "core/plugins/context.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

[[noreturn]] void unusable(const std::string& why) { throw ExportError(Diagnostic::skipped_plugin, why); }

bool needs_callback(opw_entry_kind kind) {
  constexpr auto kinds =
      std::to_array<opw_entry_kind>({OPW_ENTRY_RULE, OPW_ENTRY_EXPANSION, OPW_ENTRY_TARGET_OPERATOR, OPW_ENTRY_INFER,
                                     OPW_ENTRY_ALIASES, OPW_ENTRY_TWIN, OPW_ENTRY_INLINE, OPW_ENTRY_PATTERN,
                                     OPW_ENTRY_READER, OPW_ENTRY_VERIFIER, OPW_ENTRY_REWRITE, OPW_ENTRY_WEIGHTS});
  return std::ranges::find(kinds, kind) != kinds.end();
}

void copy_entry(Plugin& plugin, const opw_entry& given) {
  Entry& entry = plugin.entries.emplace_back();
  entry.data = {given.data, given.release != nullptr ? given.release : +[](void*) {}};
  entry.plugin = &plugin;
  entry.kind = given.kind;
  entry.name = given.name != nullptr ? given.name : "";
  entry.text = given.text != nullptr ? given.text : "";
  entry.since = given.since;
  entry.number = given.number;
  entry.callback = given.callback;
  entry.file = given.file;
  entry.line = given.line;
  if (entry.kind == OPW_ENTRY_OPERATOR) entry.name = trim(std::string_view(entry.text).substr(0, entry.text.find('(')));
  entry.default_overload = entry.name.ends_with(".default");
  if (entry.default_overload) entry.name.resize(entry.name.rfind('.'));
  if (entry.kind < 0 || entry.kind > OPW_ENTRY_WEIGHTS)
    throw PluginError(cat("its entry for ", entry.name, " is of an unknown kind"));
  if (needs_callback(entry.kind) && entry.callback == nullptr)
    throw PluginError(cat("its entry for ", entry.name, " has no callback"));
}

}  // namespace

const Schema& Entry::schema() const {
  const std::scoped_lock lock(parsing);
  try {
    if (!parsed) parsed = std::make_unique<Schema>(parse_schema(text));
  } catch (const PluginError& fault) {
    throw ExportError(Diagnostic::faulty_pack, cat("pack '", plugin->name, "': ", fault.what()));
  }
  return *parsed;
}

const Entry* Plugin::find(opw_entry_kind kind) const {
  const auto found = std::ranges::find(entries, kind, &Entry::kind);
  return found != entries.end() ? &*found : nullptr;
}

std::string version_of(const Plugin& plugin) {
  if (const Entry* version = plugin.find(OPW_ENTRY_VERSION)) return version->text;
  return plugin.built_in ? OPWEAVE_VERSION : "";
}

opw_status add_entry(opw_pack* pack, const opw_entry* entry) {
  try {
    copy_entry(*pack->plugin, sized_copy(entry));
    return OPW_OK;
  } catch (const std::exception& error) {
    pack->problem = error.what();
    return OPW_FAILED;
  }
}

std::shared_ptr<Plugin> describe_plugin(const opw_plugin& description) {
  if (description.needs_version > OPW_ABI_VERSION) {
    unusable(cat("it needs version ", description.needs_version, " of the plugin interface, and this opweave has ",
                 OPW_ABI_VERSION, "; use a newer opweave"));
  }
  const opw_plugin whole = sized_copy(&description);
  if (whole.name == nullptr || whole.describe == nullptr) unusable("its description has no name or no function");
  return describe_plugin(whole.name, whole.describe);
}

std::shared_ptr<Plugin> describe_plugin(const std::string& name,
                                        const std::function<const char*(const opw_api*, opw_pack*)>& describe) {
  auto plugin = std::make_shared<Plugin>();
  plugin->name = name;
  opw_pack pack{plugin.get(), {}};
  const Activity activity(name.c_str(), "");
  const char* problem = describe(&host_api(), &pack);
  if (!pack.problem.empty()) unusable(pack.problem);
  if (problem != nullptr) unusable(cat("it failed while registering: ", problem));
  return plugin;
}

}  // namespace opweave::impl
