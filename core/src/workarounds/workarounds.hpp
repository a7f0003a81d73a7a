// Rewriting valid graphs that the profile's runtime would compute wrongly.
#pragma once

#include <opweave/report.hpp>

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace opweave::core {

/// Applies the profile's workarounds to an optimized model. Optimizing it again would undo them.
/// Warns where the target denies what a workaround needs.
void apply_workarounds(Model& model, const Target& target, std::vector<Problem>& problems);

}  // namespace opweave::core
