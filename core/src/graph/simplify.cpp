#include "graph/simplify.hpp"

#include "graph/operands.hpp"

namespace opweave::core {

Value* simplify(Builder& /*builder*/, const Node& node) {
  Value* input = node.input(0);
  const bool keeps_elements = is_reshape(node) || node.is("Cast") || node.is("Expand");
  return keeps_elements && input->type.dims && input->type == node.outputs[0]->type ? input : nullptr;
}

}  // namespace opweave::core
