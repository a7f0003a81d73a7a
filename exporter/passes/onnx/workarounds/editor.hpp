// What the workarounds share: a walk over a finished model that can add and replace nodes.
#pragma once

#include <opweave/report.hpp>

#include "ir/builder/builder.hpp"

namespace opweave::impl::workarounds {

using Values = std::vector<Value*>;

class Editor {
 public:
  /// Returns what replaces the node's outputs, or nothing. It may instead give the node other inputs.
  using Visit = std::function<Values(Node&)>;

  Editor(Model& model, const Target& target, std::string_view workaround, std::vector<Problem>& problems);

  /// Visits the nodes of ONNX's own domain in order. What a visit emits goes before its node.
  void each_node(const Visit& visit);
  [[nodiscard]] bool has_replaced() const { return !replacements_.empty(); }

  /// `node` again, with another first input.
  Values repeat(const Node& node, Value* input);
  /// A copy of `value`, by a node that no fusion looks through.
  Value* barrier(Value* value);
  /// An operator whose axes are an attribute at some opsets and an input at others.
  Value* along(std::string op, Value* value, const Shape& axes);
  /// A constant of rank 0.
  Value* number(double value, DType dtype);

  Model& model;
  Builder builder;

 private:
  void walk(Graph& graph, const Visit& visit);
  void attempt(Node& node, const Visit& visit);
  void update(Values& values) const;

  std::string_view workaround_;
  std::vector<Problem>& problems_;
  std::unordered_map<const Value*, Value*> replacements_;
};

// The workarounds

void make_weights_unsigned(Editor& editor);
void keep_nan_in_max_pools(Editor& editor);
void center_norms(Editor& editor);
void compute_tails_exactly(Editor& editor);
void avoid_integer_squares(Editor& editor);
void prevent_unsound_fusions(Editor& editor);

}  // namespace opweave::impl::workarounds
