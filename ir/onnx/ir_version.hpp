#pragma once

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// The IR version that came with an opset.
int ir_version_at(int opset);
/// The lowest that fits the model.
int ir_version(const Model& model);

}  // namespace opweave::impl
