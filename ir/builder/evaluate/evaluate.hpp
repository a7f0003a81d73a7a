// Constant evaluation of ONNX nodes.
#pragma once

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// The outputs of a typed node for these inputs (null for one that is left out), in any opset's form of the operator.
/// Empty if the operator, a dtype or an attribute is not handled, or the result would be undefined,
/// or it would have more than `most_elements`.
/// Reshapes, transposes, slices, casts and concatenations give lazy tensors, and read nothing.
std::vector<TensorPtr> evaluate(const Node& node, const std::vector<TensorPtr>& inputs,
                                std::int64_t most_elements = unbounded);

/// The only output of an elementwise operator or a reduction as a lazy tensor, however large. Null for other nodes.
TensorPtr evaluate_lazily(const Node& node, const std::vector<TensorPtr>& inputs);

}  // namespace opweave::impl
