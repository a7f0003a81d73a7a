#include <algorithm>

#include "core/config_rules/config_rules.hpp"
#include "core/plugins/context.hpp"
#include "exporter/config/check.hpp"
#include "exporter/host/export_run.hpp"
#include "exporter/host/profile_packs.hpp"
#include "exporter/host/state.hpp"
#include "exporter/passes/pipeline.hpp"
#include "support/text.hpp"

namespace opweave {
namespace impl {
namespace {

constexpr int default_opset = 18;

int choose_opset(const Config& config, const Profile& profile) {
  if (!config.opset) return std::clamp(default_opset, profile.lowest_opset, profile.highest_opset);
  const int opset = *config.opset;
  if (opset < lowest_opset || opset > highest_opset) {
    throw ExportError(Diagnostic::bad_config,
                      cat("there is no opset ", opset, " here: choose one from ", lowest_opset, " to ", highest_opset));
  }
  if (opset < profile.lowest_opset || opset > profile.highest_opset) {
    throw ExportError(Diagnostic::bad_config,
                      cat("the profile '", profile.name, "' allows opsets ", profile.lowest_opset, " to ",
                          profile.highest_opset, ", not ", opset));
  }
  return opset;
}

void compose(Exporter::State& state) {
  require_utf8(state.config);
  check_pass_names(state.config);
  const Plugins& found = state.catalog.plugins;
  std::map<std::string, std::string> profiles;
  for (const auto& plugin : found) {
    for (const Entry& entry : plugin->entries) {
      if (entry.kind == OPW_ENTRY_PROFILE) profiles.emplace(entry.name, entry.text);
    }
  }
  state.profile = load_profile(state.config, profiles);
  state.opset = choose_opset(state.config, state.profile);
  Plugins overrides;
  if (!state.config.rules.empty()) {
    overrides.push_back(
        config_rules(state.config.rules, found, state.config.lowest_opset ? lowest_opset : state.opset));
  }
  overrides.insert(overrides.end(), state.host_packs.begin(), state.host_packs.end());
  check_against_packs(state.profile, state.registry.emplace(found, overrides, state.config), state.config);
}

/// Composes a changed copy of the state, and keeps it if that works.
std::optional<Problem> change(Exporter::State& state, const std::function<void(Exporter::State&)>& edit) {
  std::vector<Problem> problems;
  report_failures(problems, [&] {
    Exporter::State changed{state.catalog, state.host_packs, state.config, state.catalog.problems};
    edit(changed);
    compose(changed);
    state = std::move(changed);
  });
  return problems.empty() ? std::nullopt : std::optional(problems.front());
}

std::size_t drop_host_pack(Exporter::State& state, std::string_view name) {
  return std::erase_if(state.host_packs, [&](const auto& pack) { return pack->name == name; });
}

std::string kind_of(const Plugin& plugin) {
  if (plugin.find(OPW_ENTRY_COVERS) != nullptr) return "opset";
  if (plugin.find(OPW_ENTRY_READER) != nullptr) return "reader";
  if (plugin.find(OPW_ENTRY_VERIFIER) != nullptr) return "verifier";
  return plugin.find(OPW_ENTRY_RULE) == nullptr && plugin.find(OPW_ENTRY_PROFILE) != nullptr ? "profiles" : "domain";
}

}  // namespace

std::shared_ptr<const Plugin> describe_host_pack(const HostPack& pack) {
  try {
    return describe_plugin(pack.name, pack.describe);
  } catch (const std::exception& error) {
    throw ExportError(Diagnostic::faulty_pack, cat("pack '", pack.name, "': ", error.what()));
  }
}

std::unique_ptr<Target> make_target(const Exporter::State& exporter, int opset, const std::optional<Profile>& profile) {
  const Registry& registry = exporter.registry.value();
  if (const std::optional<int> gap = registry.gap_in_cover(opset)) {
    throw ExportError(Diagnostic::missing_pack, cat("opset ", opset, " needs packs that cover every opset from ",
                                                    lowest_opset, " up to it, and none covers ", *gap,
                                                    ": the pack 'opset", *gap, "' is missing or switched off"));
  }
  auto target = std::make_unique<Target>(opset, profile.value_or(exporter.profile));
  for (const Entry* entry : registry.all(OPW_ENTRY_TARGET_OPERATOR)) {
    try {
      OperatorSchema schema = parse_operator_schema(entry->name, entry->text);
      schema.entry = entry;
      target->declare(std::move(schema));
    } catch (const PluginError& fault) {
      throw ExportError(Diagnostic::faulty_pack, cat("pack '", entry->plugin->name, "': ", fault.what()));
    }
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

}  // namespace impl

Exporter::Exporter(const Catalog& catalog, Config config) : state_(std::make_unique<State>()) {
  state_->catalog = *catalog.state_;
  state_->config = std::move(config);
  state_->problems = catalog.problems();
  impl::report_failures(state_->problems, [&] { impl::compose(*state_); });
}

Exporter::Exporter(Exporter&&) noexcept = default;
Exporter& Exporter::operator=(Exporter&&) noexcept = default;
Exporter::~Exporter() = default;

std::vector<Problem> Exporter::problems() const { return state_->problems; }

std::vector<PackInfo> Exporter::packs() const {
  std::vector<PackInfo> packs;
  if (!state_->registry) return packs;
  for (const auto& plugin : state_->registry->plugins()) {
    const impl::Entry* cover = plugin->find(OPW_ENTRY_COVERS);
    packs.push_back({plugin->name, plugin->path, impl::kind_of(*plugin), cover != nullptr ? cover->since : 0,
                     cover != nullptr ? cover->number : 0,
                     static_cast<std::size_t>(std::ranges::count(plugin->entries, OPW_ENTRY_RULE, &impl::Entry::kind)),
                     plugin->built_in, state_->registry->is_on(*plugin)});
  }
  return packs;
}

std::vector<OperatorInfo> Exporter::operators() const {
  std::vector<OperatorInfo> operators;
  if (!state_->registry) return operators;
  for (const impl::Record* record : state_->registry->operators()) {
    const impl::Entry& declaration = **std::ranges::find(record->entries, OPW_ENTRY_OPERATOR, &impl::Entry::kind);
    impl::Ranking ranking = state_->registry->rank(*record, OPW_ENTRY_RULE, state_->opset);
    OperatorInfo info{declaration.name, declaration.text, declaration.plugin->name, {}, std::move(ranking.excluded)};
    for (const impl::Entry* rule : ranking.rules) info.rules.push_back(impl::describe_rule(*rule));
    operators.push_back(std::move(info));
  }
  return operators;
}

bool Exporter::has_rule(std::string_view op) const {
  const impl::Record* record = state_->registry ? state_->registry->declared(op) : nullptr;
  return record != nullptr && !state_->registry->rank(*record, OPW_ENTRY_RULE, state_->opset).rules.empty();
}

std::optional<Problem> Exporter::add(const HostPack& pack) {
  return impl::change(*state_, [&](State& state) {
    impl::drop_host_pack(state, pack.name);
    state.host_packs.push_back(impl::describe_host_pack(pack));
  });
}

std::optional<Problem> Exporter::remove(std::string_view pack) {
  return impl::change(*state_, [&](State& state) {
    if (impl::drop_host_pack(state, pack) == 0)
      throw impl::ExportError(Diagnostic::missing_pack, impl::cat("no pack '", pack, "' was added"));
  });
}

std::optional<Problem> Exporter::disable(const std::string& what) {
  return impl::change(*state_, [&](State& state) { state.config.disable.push_back(what); });
}

Report Exporter::run(const Source& model, const Destination& output, const Callbacks& callbacks) const {
  return impl::run_export(*state_, model, output, callbacks);
}

}  // namespace opweave
