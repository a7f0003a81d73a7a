// The stages that work on the source graph, in their order. Each throws Stop.
#pragma once

#include <opweave/config.hpp>

#include "plugins/registry.hpp"
#include "source/program.hpp"
#include "stages/input_sizes.hpp"

namespace opweave::core {

/// Offers the input to each reader until one takes it.
Program read_program(const Registry& registry, std::shared_ptr<const Input> input, const Config& config);

/// Gives every input its final type: the recorded one, with the sizes and dtypes that the config fixes or names.
void settle_inputs(Program& program, const Config& config, const SizeAnalysis& analysis,
                   std::vector<Problem>& problems);

/// Removes writes and aliases, and inlines the blocks that are merely applied. What the program leaves in its inputs
/// and weights becomes its updates.
void functionalize(Program& program, const Registry& registry, std::vector<Problem>& problems);

/// Notes on each node that ends a pattern what could replace it.
void fuse(Program& program, const Registry& registry);

}  // namespace opweave::core
