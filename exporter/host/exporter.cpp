// Composes an exporter from the plugins, a config and its profile.
#include <algorithm>

#include "core/config_rules/config_rules.hpp"
#include "core/plugins/check.hpp"
#include "core/plugins/options.hpp"
#include "exporter/config/check.hpp"
#include "exporter/host/profile_packs.hpp"
#include "exporter/host/state.hpp"
#include "exporter/passes/pipeline.hpp"
#include "exporter/verify/verify.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr int default_opset = 18;

/// A gap in the cover is no mistake of the config, and make_target tells of it.
int choose_opset(const Config& config, const Profile& profile, const Plugins& plugins) {
  int last = default_opset;
  for (const auto& plugin : plugins) {
    if (const Entry* range = plugin->find(OPW_ENTRY_COVERS)) last = std::max(last, range->number);
  }
  const int opset = config.opset.value_or(std::clamp(default_opset, profile.lowest_opset, profile.highest_opset));
  if (opset < lowest_opset || opset > last) {
    throw ExportError(Diagnostic::bad_config,
                      cat("there is no opset ", opset, " here: choose one from ", lowest_opset, " to ", last,
                          opset > last ? ", or install a pack that covers it" : ""));
  }
  if (opset < profile.lowest_opset || opset > profile.highest_opset) {
    throw ExportError(Diagnostic::bad_config,
                      cat("the profile '", profile.name, "' allows opsets ", profile.lowest_opset, " to ",
                          std::min(profile.highest_opset, last), ", not ", opset));
  }
  return opset;
}

void compose(ExporterState& state) {
  Config& config = state.config = state.requested;
  require_utf8(config);
  check_pass_names(config);
  const Plugins& found = state.catalog.plugins;
  Plugins all = state.host_packs;
  all.insert(all.end(), found.begin(), found.end());
  ProfileScope scope = profile_scope(all);
  for (const auto& [name, file] : state.catalog.profiles) scope.profiles.emplace(name, FoundProfile{.file = file});
  state.profile = load_profile(config, scope);
  state.opset = choose_opset(config, state.profile, all);

  // What the user names comes later, and so wins.
  config.packs.insert(config.packs.begin(), state.profile.packs.begin(), state.profile.packs.end());
  config.pack_options.insert(state.profile.pack_options.begin(), state.profile.pack_options.end());
  apply_quantize(config, wants_verification(config));
  Plugins overrides;
  if (!config.rules.empty())
    overrides.push_back(config_rules(config.rules, found, config.lowest_opset ? lowest_opset : state.opset));
  overrides.insert(overrides.end(), state.host_packs.begin(), state.host_packs.end());
  const Registry& registry = state.registry.emplace(found, overrides, config);
  check_pack_options(config.pack_options, registry.plugins());
  check_against_packs(state.profile, registry, state.requested);
}

/// Composes a changed copy of the state, and keeps it if that works.
std::optional<Problem> change(ExporterState& state, const std::function<void(ExporterState&)>& edit) {
  std::vector<Problem> problems;
  report_failures(problems, [&] {
    ExporterState changed{.catalog = state.catalog,
                          .host_packs = state.host_packs,
                          .requested = state.requested,
                          .problems = state.catalog.problems};
    edit(changed);
    compose(changed);
    state = std::move(changed);
  });
  return problems.empty() ? std::nullopt : std::optional(problems.front());
}

std::size_t drop_host_pack(ExporterState& state, std::string_view name) {
  return std::erase_if(state.host_packs, [&](const auto& pack) { return pack->name == name; });
}

}  // namespace

FoundPlugins discover(const Config& config) {
  FoundPlugins found{.disabled = config.disable};
  report_failures(found.problems, [&] {
    for (const std::filesystem::path& folder : plugin_path(config)) found.scan(folder);
  });
  return found;
}

std::vector<Problem> check_library(const FoundPlugins& catalog, const std::filesystem::path& library) {
  std::vector<Problem> problems;
  report_failures(problems, [&] { problems = check_pack(library, catalog.plugins); });
  return problems;
}

ExporterState make_exporter(FoundPlugins catalog, Config config, Plugins host_packs) {
  ExporterState state{
      .catalog = std::move(catalog), .host_packs = std::move(host_packs), .requested = std::move(config)};
  state.problems = state.catalog.problems;
  report_failures(state.problems, [&] { compose(state); });
  return state;
}

std::optional<Problem> add_pack(ExporterState& exporter, const HostPack& pack) {
  return change(exporter, [&](ExporterState& state) {
    drop_host_pack(state, pack.name);
    state.host_packs.push_back(describe_host_pack(pack));
  });
}

std::optional<Problem> remove_pack(ExporterState& exporter, std::string_view pack) {
  return change(exporter, [&](ExporterState& state) {
    if (drop_host_pack(state, pack) == 0)
      throw ExportError(Diagnostic::missing_pack, cat("no pack '", pack, "' was added"));
  });
}

std::optional<Problem> disable(ExporterState& exporter, const std::string& what) {
  return change(exporter, [&](ExporterState& state) { state.requested.disable.push_back(what); });
}

std::shared_ptr<const Plugin> describe_host_pack(const HostPack& pack) {
  try {
    return describe_plugin(pack.name, pack.describe);
  } catch (const std::exception& error) {
    throw ExportError(Diagnostic::faulty_pack, cat("pack '", pack.name, "': ", error.what()));
  }
}

std::unique_ptr<Target> make_target(const ExporterState& exporter, int opset, const std::optional<Profile>& profile) {
  const Registry& registry = exporter.registry.value();
  if (const int gap = registry.last_opset() + 1; gap <= opset) {
    throw ExportError(Diagnostic::missing_pack, cat("opset ", opset, " needs packs that cover every opset from ",
                                                    lowest_opset, " up to it, and none covers ", gap,
                                                    ": the pack 'opset", gap, "' is missing or switched off"));
  }
  auto target = std::make_unique<Target>(opset, profile.value_or(exporter.profile));
  for (const Entry* entry : registry.all(OPW_ENTRY_TARGET_OPERATOR)) {
    try {
      OperatorSchema schema = parse_operator_schema(entry->name, entry->text);
      schema.entry = entry;
      schema.since = entry->since;
      // Only to say that a later opset is needed may a pack that is not needed yet declare one of ONNX's own.
      if (entry->name != declared_standard_domain || entry->since > opset || registry.acts_at(*entry->plugin, opset))
        target->declare(std::move(schema));
    } catch (const PluginError& fault) {
      throw ExportError(Diagnostic::faulty_pack, cat("pack '", entry->plugin->name, "': ", fault.what()));
    }
  }
  if (opset <= newest_known_opset()) return target;
  for (const Entry* change : registry.all(OPW_ENTRY_BLACKLIST_ONNX)) {
    if (change->since > newest_known_opset() && change->since <= opset) target->declare_changed(change->name);
  }
  return target;
}

void report_failures(std::vector<Problem>& problems, const std::function<void()>& work) {
  try {
    work();
  } catch (const ExportError& stop) {
    problems.push_back({.id = stop.id(), .message = stop.what()});
  } catch (const Decline& decline) {
    problems.push_back({.id = Diagnostic::no_rule, .message = decline.what()});
  } catch (const std::bad_alloc&) {
    problems.push_back({.id = Diagnostic::limit_exceeded, .message = "there is not enough memory"});
  } catch (const std::exception& error) {
    problems.push_back({.id = Diagnostic::internal_error, .message = error.what()});
  } catch (...) {
    problems.push_back(
        {.id = Diagnostic::internal_error, .message = "a callback threw something that is not a std::exception"});
  }
}

}  // namespace opweave::impl
