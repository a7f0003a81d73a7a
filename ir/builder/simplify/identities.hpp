// The two families of identities. Each gives nothing for an operator that is not its own.
#pragma once

#include "ir/builder/simplify/simplify.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl {

Replacement simplified_elementwise(const LocalRewriteContext& cx);
Replacement simplified_movement(const LocalRewriteContext& cx);

}  // namespace opweave::impl
