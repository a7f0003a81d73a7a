// Local identities, applied to each node as it is emitted and again when the graph is optimized.
#pragma once

#include <functional>

#include "ir/legality/target.hpp"

namespace opweave::impl {

/// What can stand for the only output of a node: a value that exists, or one other node. Neither if nothing can.
struct Replacement {
  Value* value = nullptr;
  std::optional<Node> node;  ///< the target takes it, and its outputs are those of the node that it stands for

  explicit operator bool() const { return value != nullptr || node.has_value(); }
};

/// A typed node of ONNX's own domain with one output, for which something simpler is sought.
struct LocalRewriteContext {
  const Node& node;
  const Target& target;
  std::function<Value*(TensorPtr)> constant;

  [[nodiscard]] const Type& type() const { return node.outputs.front()->type; }
  [[nodiscard]] Value* integers(const Shape& values) const;
  /// `value`, if it is certain to have the node's type.
  [[nodiscard]] Replacement keep(Value* value) const;
  /// That node, if the target takes it.
  [[nodiscard]] Replacement propose(std::string op, std::vector<Value*> inputs,
                                    std::vector<Attribute> attributes = {}) const;
  /// The node itself with other inputs.
  [[nodiscard]] Replacement reading(std::vector<Value*> inputs) const;
  /// The elements of `value` in the node's shape, if one node with constant operands can do that.
  [[nodiscard]] Replacement reshaping(Value* value) const;
};

/// Whether the target takes a typed node as it is, once it is normalized.
bool is_accepted(const Target& target, Node& node);
/// The node that computes `value`, if it is the operator `op`. `value` may be null.
const Node* made_by(const Value* value, std::string_view op);
/// The number that every element of a small constant is. None for a weight, which keeps its place.
std::optional<double> uniform_value(const Value* value);

Replacement simplified(const LocalRewriteContext& cx);

}  // namespace opweave::impl
