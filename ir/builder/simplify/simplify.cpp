#include "ir/builder/simplify/simplify.hpp"

#include <algorithm>
#include <cmath>

#include "ir/builder/simplify/identities.hpp"

namespace opweave::impl {

Value* LocalRewriteContext::integers(const Shape& values) const {
  return constant(tensor_of_integers(i64, {std::ssize(values)}, values));
}

Replacement LocalRewriteContext::keep(Value* value) const {
  return {type().dims && value->type == type() ? value : nullptr};
}

Replacement LocalRewriteContext::propose(std::string op, std::vector<Value*> inputs,
                                         std::vector<Attribute> attributes) const {
  Node proposal{.op = std::move(op),
                .inputs = std::move(inputs),
                .outputs = node.outputs,
                .attributes = std::move(attributes),
                .origin = node.origin};
  if (!is_accepted(target, proposal)) return {};
  return {.node = std::move(proposal)};
}

Replacement LocalRewriteContext::reading(std::vector<Value*> inputs) const {
  return propose(node.op, std::move(inputs), node.attributes);
}

bool is_accepted(const Target& target, Node& node) {
  target.normalize(node);
  return !target.check_schema(node, node.outputs.size()) && !target.check_profile(node);
}

const Node* made_by(const Value* value, std::string_view op) {
  const Node* producer = value != nullptr ? value->producer : nullptr;
  return producer != nullptr && producer->is(op) && !producer->checks ? producer : nullptr;
}

std::optional<double> uniform_value(const Value* value) {
  constexpr std::int64_t most_elements = 1024;
  if (value == nullptr || !value->is_constant() || is_weight(*value) || is_float8(value->type.dtype)) return {};
  if (value->data->numel() == 0 || value->data->numel() > most_elements) return {};
  const std::vector<double> elements = value->data->reals();
  const auto differs = [first = elements[0]](double x) { return x != first || std::signbit(x) != std::signbit(first); };
  if (std::ranges::any_of(elements, differs)) return {};
  return elements[0];
}

Replacement simplified(const LocalRewriteContext& cx) {
  if (cx.node.input(0) == nullptr) return {};
  if (cx.node.op == "Identity") return {cx.node.inputs[0]};
  Replacement replacement = simplified_elementwise(cx);
  return replacement ? replacement : simplified_movement(cx);
}

}  // namespace opweave::impl
