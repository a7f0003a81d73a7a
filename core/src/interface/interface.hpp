// Shaping a model's interface as the config asks. Both functions throw Stop.
#pragma once

#include <opweave/config.hpp>

#include "graph/graph.hpp"
#include "plugins/registry.hpp"
#include "source/program.hpp"
#include "target/target.hpp"

namespace opweave::core {

/// Applies `cut` and `expose`. The program is as it was read, with its writes.
void select_outputs(Program& program, const Registry& registry, const Config& config);

/// Applies the new names, `float16`, `int32` and `metadata` to a tidy model.
void shape_interface(Model& model, const Target& target, const Config& config, std::vector<Problem>& problems);

}  // namespace opweave::core
