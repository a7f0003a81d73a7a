// An exporter, behind both host APIs.
#pragma once

#include <opweave/opweave.hpp>

#include "core/plugins/discovery.hpp"
#include "ir/legality/target.hpp"

namespace opweave::impl {

/// Throws nothing: what goes wrong is among the result's problems.
FoundPlugins discover(const Config& config);

struct ExporterState {
  FoundPlugins catalog;
  Plugins host_packs;
  /// As the host gave it.
  Config requested;
  /// The same with the profile's packs and options.
  Config config;
  std::vector<Problem> problems;
  /// Missing if the config or the packs are at fault.
  std::optional<Registry> registry;
  Profile profile;
  int opset = 0;
};

// The functions of Exporter, which throw nothing.

ExporterState make_exporter(FoundPlugins catalog, Config config, Plugins host_packs = {});
std::optional<Problem> add_pack(ExporterState& exporter, const HostPack& pack);
std::optional<Problem> remove_pack(ExporterState& exporter, std::string_view pack);
std::optional<Problem> disable(ExporterState& exporter, const std::string& what);
bool has_rule(const ExporterState& exporter, std::string_view op);
std::vector<PackInfo> list_packs(const ExporterState& exporter);
std::vector<OperatorInfo> list_operators(const ExporterState& exporter);
std::vector<Problem> check_library(const FoundPlugins& catalog, const std::filesystem::path& library);
Inspection inspect(const ExporterState& exporter, const Source& model, const Callbacks& callbacks = {});

/// The target at an opset, with the operators of the packs' domains. Throws ExportError.
/// The profile is the exporter's, unless one is given.
std::unique_ptr<Target> make_target(const ExporterState& exporter, int opset,
                                    const std::optional<Profile>& profile = {});

/// Throws ExportError.
std::shared_ptr<const Plugin> describe_host_pack(const HostPack& pack);

/// Runs `work`, and turns whatever it throws into a problem.
void report_failures(std::vector<Problem>& problems, const std::function<void()>& work);

}  // namespace opweave::impl
