// What the host API's classes hide.
#pragma once

#include <opweave/opweave.hpp>

#include "core/plugins/discovery.hpp"
#include "ir/legality/target.hpp"

namespace opweave {

struct Catalog::State : impl::FoundPlugins {};

struct Exporter::State {
  Catalog::State catalog;
  impl::Plugins host_packs;
  Config config;
  std::vector<Problem> problems;
  /// Missing if the config or the packs are at fault.
  std::optional<impl::Registry> registry;
  impl::Profile profile;
  int opset = 0;
};

namespace impl {

/// The target at an opset, with the operators of the packs' domains. Throws ExportError.
/// The profile is the exporter's, unless one is given.
std::unique_ptr<Target> make_target(const Exporter::State& exporter, int opset,
                                    const std::optional<Profile>& profile = {});

/// Throws ExportError.
std::shared_ptr<const Plugin> describe_host_pack(const HostPack& pack);

/// Runs `work`, and turns whatever it throws into a problem.
void report_failures(std::vector<Problem>& problems, const std::function<void()>& work);

}  // namespace impl
}  // namespace opweave
