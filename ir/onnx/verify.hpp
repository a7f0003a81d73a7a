// Whether an ONNX graph is well formed. Target::check_model says whether a target takes it.
#pragma once

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// Checks that each value is defined once and before its uses, and knows its node and its graph. Throws PluginError.
void verify_graph(const Model& model);

}  // namespace opweave::impl
