// Rewrites of neighbouring nodes, which pay only if nothing else reads what lies between them.
#include <algorithm>

#include "tidy/passes.hpp"

namespace opweave::core::tidying {
namespace {

Simpler flatten_concat(const Place& place) {
  constexpr std::size_t most_parts = 256;
  const Node& node = place.node;
  const std::int64_t rank = node.outputs[0]->rank();
  if (rank <= 0) return {};
  const auto axis = [&](const Node& concat) { return axis_of(concat, concat.integer("axis", 0), rank); };
  std::vector<Value*> parts;
  for (Value* part : node.inputs) {
    const Node* inner = place.sole(part, "Concat");
    if (inner != nullptr && axis(*inner) == axis(node)) {
      parts.insert(parts.end(), inner->inputs.begin(), inner->inputs.end());
    } else {
      parts.push_back(part);
    }
  }
  return parts.size() > node.inputs.size() && parts.size() <= most_parts ? place.reading(std::move(parts)) : Simpler{};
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

/// Runs the elementwise `step` on `source` in place of `moved`, before the node in hand.
Value* hoisted(const Place& place, const Node& step, Value* moved, Value* source) {
  Node copy{.op = step.op, .inputs = step.inputs, .attributes = step.attributes, .origin = step.origin};
  std::ranges::replace(copy.inputs, moved, source);
  return place.insert(std::move(copy), {step.outputs[0]->type.dtype, source->type.dims});
}

/// Expanding later computes fewer elements, and often lets broadcasting do it.
Simpler delay_expansion(const Place& place) {
  Value* wide = only_tensor(place.node);
  const Node* expand = place.sole(wide, "Expand");
  if (expand == nullptr) return {};
  Value* narrow = hoisted(place, place.node, wide, expand->inputs[0]);
  return narrow != nullptr ? place.propose("Expand", {narrow, expand->inputs[1]}) : Simpler{};
}

/// Two transpositions with only an elementwise step between them are one.
Simpler join_transpositions(const Place& place) {
  const Value* between = place.node.inputs[0];
  if (between->producer == nullptr || place.uses.of(between) != 1) return {};
  Value* moved = only_tensor(*between->producer);
  const Node* first = place.sole(moved, "Transpose");
  if (first == nullptr || first->inputs[0]->rank() < 0 || between->rank() < 0) return {};
  Value* stepped = hoisted(place, *between->producer, moved, first->inputs[0]);
  if (stepped == nullptr) return {};
  const Shape earlier = order_of(*first);
  Shape order = order_of(place.node);
  for (std::int64_t& axis : order) axis = earlier[axis];
  return place.propose("Transpose", {stepped}, {{"perm", order}});
}

/// x * (1 / sqrt(y)) as x / sqrt(y). It rounds once less, and is the form in which runtimes recognise a norm.
Simpler divide_by_root(const Place& place) {
  for (std::size_t side = 0; side < 2 && bytes_of(place.type().dtype) >= 4; ++side) {
    const Node* reciprocal = place.sole(place.node.inputs[side], "Reciprocal");
    if (reciprocal != nullptr && made_by(reciprocal->inputs[0], "Sqrt") != nullptr) {
      return place.propose("Div", {place.node.inputs[1 - side], reciprocal->inputs[0]});
    }
  }
  return {};
}

}  // namespace

Simpler rearrange(const Place& place) {
  if (Simpler quotient = place.node.op == "Mul" ? divide_by_root(place) : Simpler{}) return quotient;
  if (place.node.op == "Concat") return flatten_concat(place);
  if (place.node.op == "Transpose") return join_transpositions(place);
  return delay_expansion(place);
}

}  // namespace opweave::core::tidying
