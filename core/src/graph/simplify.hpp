// Local identities, applied to each node as it is emitted.
#pragma once

#include "graph/builder.hpp"

namespace opweave::core {

/// A value equal to the only output of `node`, which is typed but not yet in the graph: one that exists, or the result
/// of a simpler node emitted through `builder`. Null if there is none.
Value* simplify(Builder& builder, const Node& node);

}  // namespace opweave::core
