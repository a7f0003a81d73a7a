// Between the data that rules handle and the values of the ONNX graph.
#pragma once

#include "ir/builder/builder.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

inline Datum tensor_datum(const Value* value) {
  if (value == nullptr) return {};
  return handle(value->type.sequence ? OPW_SEQUENCE : OPW_TENSOR, value->id);
}

constexpr bool holds_value(const Datum& datum) {
  return datum.kind == OPW_TENSOR || datum.kind == OPW_COMPLEX_TENSOR || datum.kind == OPW_NUMBER ||
         datum.kind == OPW_SEQUENCE;
}

/// The graph's value behind a handle. Throws PluginError if there is none, or it is out of scope.
Value* value_of(Builder& builder, const Datum& datum);

/// A number, a size, nested lists of them or a tensor, as a tensor. An undefined dtype means the datum's own.
Value* to_tensor(Builder& builder, const Datum& datum, DType dtype);

/// The same for a value that leaves a graph, where a float keeps its precision.
Value* to_output(Builder& builder, const Datum& datum);

/// "com.microsoft::Gelu" as a node with no inputs.
Node node_named(std::string_view op);

/// An ONNX node from a rule's operands. Numbers become tensors of the dtype that `schema` implies; it may be null.
Node make_node(Builder& builder, std::string_view op, Data inputs, const Datum& attributes,
               const OperatorSchema* schema);

/// The node's attributes as a dict.
Datum attributes_of(Builder& builder, const Node& node, Arena& arena);

/// A type that a rule stated, with new symbols for the sizes that it left unknown.
Type graph_type(const RecordedType& type, Symbols& symbols);

}  // namespace opweave::impl
