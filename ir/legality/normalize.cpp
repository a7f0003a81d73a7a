// Spelling a node the way its opset wants it, so that rules need not know.
#include <algorithm>

#include "ir/legality/conformance.hpp"

namespace opweave::impl {
namespace {

/// Whether an attribute that an operator gained later asks for what the operator did without it.
bool keeps_old_meaning(const Attribute& attribute) {
  if (const auto* number = std::get_if<std::int64_t>(&attribute.value)) {
    if (*number == 1) return among(attribute.name, "largest saturate sorted");
    return *number == 0 && among(attribute.name,
                                 "allowzero antialias batch_dims block_size ceil_mode exclude_outside layout "
                                 "noop_with_empty_axes select_last_index start training_mode");
  }
  if (const auto* text = std::get_if<std::string>(&attribute.value)) {
    return among(*text, "DCR none output_half_pixel stretch");
  }
  const auto* numbers = std::get_if<std::vector<std::int64_t>>(&attribute.value);
  return numbers != nullptr && attribute.name == "dilations" &&
         std::ranges::all_of(*numbers, [](std::int64_t dilation) { return dilation == 1; });
}

void count_axes_from_front(Node& node) {
  const Value* first = node.input(0);
  if (first == nullptr || first->rank() < 0) return;
  const auto wrap = [](std::int64_t& axis, std::int64_t rank) {
    if (axis < 0 && axis >= -rank) axis += rank;
  };
  for (Attribute& attribute : node.attributes) {
    auto* axis = std::get_if<std::int64_t>(&attribute.value);
    auto* axes = std::get_if<std::vector<std::int64_t>>(&attribute.value);
    if (axis != nullptr && attribute.name == "axis") wrap(*axis, first->rank() + (node.op == "OneHot" ? 1 : 0));
    if (axes != nullptr && attribute.name == "axes") {
      const std::int64_t rank = first->rank() + (node.op == "Unsqueeze" ? std::ssize(*axes) : 0);
      for (std::int64_t& each : *axes) wrap(each, rank);
    }
  }
}

}  // namespace

void Target::normalize(Node& node) const {
  std::ranges::sort(node.attributes, {}, &Attribute::name);
  const OperatorSchema* found = schema(node.domain, node.op);
  if (found == nullptr) return;
  if (found->inputs.empty() || !found->inputs.back().variadic) {
    while (!node.inputs.empty() && node.inputs.back() == nullptr) node.inputs.pop_back();
  }
  if (found->definition == nullptr || found->since > opset()) return;
  std::erase_if(node.attributes, [&](const Attribute& attribute) {
    return found->attribute(attribute.name) == nullptr && keeps_old_meaning(attribute) &&
           attribute_kind(*found, attribute.name).has_value();
  });
  if (opset() < negative_axes_since) count_axes_from_front(node);
}

}  // namespace opweave::impl
