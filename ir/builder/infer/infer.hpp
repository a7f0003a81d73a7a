// Types and symbolic shapes of ONNX nodes.
#pragma once

#include "ir/legality/target.hpp"
#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// Fills in the type of each of the node's outputs, and its `sizes` where they follow from the inputs'.
/// The node is of ONNX's own domain, fits `schema`, and has its outputs allocated; its subgraphs are typed.
/// A size that cannot be found becomes Symbols::unknown(); no size that exists only inside a subgraph leaks out.
/// Throws PluginError if the inputs contradict each other, such as static sizes that do not broadcast.
/// If `facts` is not null, it gets what the node demands of its sizes.
void infer_outputs(Node& node, const OperatorSchema& schema, Symbols& symbols, std::vector<SizeFact>* facts = nullptr);

/// The same for a node whose outputs have their dtypes, if the operator is a common one whose sizes mean the same in
/// every opset. Otherwise the ranks stay unknown.
void infer_sizes(Node& node, Symbols& symbols);

}  // namespace opweave::impl
