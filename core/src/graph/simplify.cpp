#include "graph/simplify.hpp"

#include <algorithm>
#include <cmath>

#include "graph/simplify/identities.hpp"

namespace opweave::core {

Value* Site::integers(const Shape& values) const {
  return constant(tensor_of_integers(i64, {std::ssize(values)}, values));
}

Simpler Site::keep(Value* value) const { return {type().dims && value->type == type() ? value : nullptr}; }

Simpler Site::propose(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes) const {
  Node proposal{.op = std::move(op),
                .inputs = std::move(inputs),
                .outputs = node.outputs,
                .attributes = std::move(attributes),
                .origin = node.origin};
  if (!is_accepted(target, proposal)) return {};
  return {.node = std::move(proposal)};
}

Simpler Site::reading(std::vector<Value*> inputs) const { return propose(node.op, std::move(inputs), node.attributes); }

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

Simpler simpler_form(const Site& site) {
  if (site.node.input(0) == nullptr) return {};
  if (site.node.op == "Identity") return {site.node.inputs[0]};
  Simpler simpler = simpler_elementwise(site);
  return simpler ? simpler : simpler_movement(site);
}

Value* simplify(Builder& builder, const Node& node) {
  Simpler simpler =
      simpler_form({node, builder.target(), [&](TensorPtr data) { return builder.constant(std::move(data)); }});
  if (!simpler.node) return simpler.value;
  simpler.node->outputs.clear();
  Value* result = builder.emit(std::move(*simpler.node), 1).front();
  // A -1 in a shape says less than the size that it replaces.
  const auto& dims = node.outputs.front()->type.dims;
  const auto computable = [&](Sym size) { return builder.can_compute(size); };
  if (dims && dims != result->type.dims && result->producer != nullptr && std::ranges::all_of(*dims, computable)) {
    builder.refine(result, *dims);
  }
  return result;
}

}  // namespace opweave::core
