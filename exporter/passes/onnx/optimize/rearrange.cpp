// Rewrites of neighbouring nodes, which pay only if nothing else reads what lies between them.
#include <algorithm>

#include "exporter/passes/onnx/optimize/optimizer.hpp"

namespace opweave::impl::optimizer {
namespace {

Replacement flatten_concat(const RewriteContext& cx) {
  constexpr std::size_t most_parts = 256;
  const Node& node = cx.node;
  const std::int64_t rank = node.outputs[0]->rank();
  if (rank <= 0) return {};
  const auto axis = [&](const Node& concat) { return axis_of(concat, concat.integer("axis", 0), rank); };
  std::vector<Value*> parts;
  for (Value* part : node.inputs) {
    const Node* inner = cx.sole(part, "Concat");
    if (inner != nullptr && axis(*inner) == axis(node)) {
      parts.insert(parts.end(), inner->inputs.begin(), inner->inputs.end());
    } else {
      parts.push_back(part);
    }
  }
  return parts.size() > node.inputs.size() && parts.size() <= most_parts ? cx.reading(std::move(parts)) : Replacement{};
}

/// The one input of an elementwise node that does not have rank 0, or null.
Value* only_tensor(const Node& node) {
  if (!is_unary(node) && !is_broadcasting(node)) return nullptr;
  Value* found = nullptr;
  for (Value* input : node.inputs) {
    if (input == nullptr || input->rank() == 0 || input == found) continue;
    if (found != nullptr) return nullptr;
    found = input;
  }
  return found;
}

/// Runs the elementwise `step` on `source` in place of `moved`, before the current node.
Value* hoisted(const RewriteContext& cx, const Node& step, Value* moved, Value* source) {
  Node copy{.op = step.op, .inputs = step.inputs, .attributes = step.attributes, .origin = step.origin};
  std::ranges::replace(copy.inputs, moved, source);
  return cx.insert(std::move(copy), {step.outputs[0]->type.dtype, source->type.dims});
}

/// Expanding later computes fewer elements, and often lets broadcasting do it.
Replacement delay_expansion(const RewriteContext& cx) {
  Value* wide = only_tensor(cx.node);
  const Node* expand = cx.sole(wide, "Expand");
  if (expand == nullptr) return {};
  Value* narrow = hoisted(cx, cx.node, wide, expand->inputs[0]);
  return narrow != nullptr ? cx.propose("Expand", {narrow, expand->inputs[1]}) : Replacement{};
}

/// Two transpositions with only an elementwise step between them are one.
Replacement join_transpositions(const RewriteContext& cx) {
  const Value* between = cx.node.inputs[0];
  if (between->producer == nullptr || cx.uses.of(between) != 1) return {};
  Value* moved = only_tensor(*between->producer);
  const Node* first = cx.sole(moved, "Transpose");
  if (first == nullptr || first->inputs[0]->rank() < 0 || between->rank() < 0) return {};
  Value* stepped = hoisted(cx, *between->producer, moved, first->inputs[0]);
  if (stepped == nullptr) return {};
  const Shape earlier = order_of(*first);
  Shape order = order_of(cx.node);
  for (std::int64_t& axis : order) axis = earlier[axis];
  return cx.propose("Transpose", {stepped}, {{"perm", order}});
}

/// x * (1 / sqrt(y)) as x / sqrt(y). It rounds once less, and is the form in which runtimes recognise a norm.
Replacement divide_by_root(const RewriteContext& cx) {
  for (std::size_t side = 0; side < 2 && bytes_of(cx.type().dtype) >= 4; ++side) {
    const Node* reciprocal = cx.sole(cx.node.inputs[side], "Reciprocal");
    if (reciprocal != nullptr && made_by(reciprocal->inputs[0], "Sqrt") != nullptr) {
      return cx.propose("Div", {cx.node.inputs[1 - side], reciprocal->inputs[0]});
    }
  }
  return {};
}

}  // namespace

Replacement rearrange(const RewriteContext& cx) {
  if (Replacement quotient = cx.node.op == "Mul" ? divide_by_root(cx) : Replacement{}) return quotient;
  if (cx.node.op == "Concat") return flatten_concat(cx);
  if (cx.node.op == "Transpose") return join_transpositions(cx);
  return delay_expansion(cx);
}

}  // namespace opweave::impl::optimizer
