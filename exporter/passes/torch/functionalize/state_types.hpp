// Repeats the inference of types until those of a module's state hold for every call.
#pragma once

#include "core/plugins/registry.hpp"
#include "ir/legality/target.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

/// Types each node as it goes. What that makes known is folded: numbers, lists, and the branches and loops that depend
/// only on those.
void infer_and_functionalize(Program& program, const Registry& registry, const Target& trial,
                             std::vector<Problem>& problems);

}  // namespace opweave::impl
