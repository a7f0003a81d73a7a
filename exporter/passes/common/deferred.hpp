// Lowering with nodes that the target does not take, in the hope that a later pass removes them: see Deferral.
#pragma once

#include "core/dispatch/lowered.hpp"
#include "ir/legality/deferral.hpp"
#include "ir/legality/target.hpp"

namespace opweave::impl {

/// With the operators that the packs which are on rewrite at this opset.
Deferral deferral_for(const Registry& registry, int opset);

/// Calls `convert` while `target` defers, and again with less deferred for as long as such a node is left in the model.
/// The last call may defer nothing, and then gets null.
std::unique_ptr<Lowered> convert_deferring(const Registry& registry, const Target& target,
                                           const std::function<std::unique_ptr<Lowered>(Deferral*)>& convert);

}  // namespace opweave::impl
