// The stage that leaves nothing for a simplifier to do.
#pragma once

#include "graph/graph.hpp"
#include "target/target.hpp"

namespace opweave::core {

/// Folds, merges and drops nodes. What it adds obeys the target; the model's inputs and outputs keep their order.
void tidy(Model& model, const Target& target);

}  // namespace opweave::core
