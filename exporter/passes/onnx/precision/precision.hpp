// What the passes that change the dtypes of a finished model share.
#pragma once

#include <string>
#include <vector>

#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

/// Appends to `nodes` a Cast of `from` that computes `to`, a value of the main graph.
void append_cast(Model& model, std::vector<Node*>& nodes, Value* from, Value* to);
/// A new value of the main graph, like `value` but for its dtype.
Value* retyped(Model& model, const Value& value, DType dtype);
/// Puts an input of another dtype, which it returns, in the place of `input`. The old one is left to be computed.
Value* replace_input(Model& model, Value*& input, DType dtype);

}  // namespace opweave::impl
