// Small parts of a graph as the onnx library's messages.
#pragma once

#include <onnx/onnx_pb.h>

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

onnx::TensorProto to_proto(const TensorPtr& tensor);
/// Of a subgraph it has only the name and the type.
onnx::AttributeProto to_proto(const Attribute& attribute);

}  // namespace opweave::impl
