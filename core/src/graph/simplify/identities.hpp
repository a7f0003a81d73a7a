// The two families of identities. Each gives nothing for an operator that is not its own.
#pragma once

#include "graph/operands.hpp"
#include "graph/simplify.hpp"

namespace opweave::core {

Simpler simpler_elementwise(const Site& site);
Simpler simpler_movement(const Site& site);

}  // namespace opweave::core
