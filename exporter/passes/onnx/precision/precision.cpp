#include "exporter/passes/onnx/precision/precision.hpp"

#include <utility>

namespace opweave::impl {

void append_cast(Model& model, std::vector<Node*>& nodes, Value* from, Value* to) {
  Node cast{.op = "Cast", .inputs = {from}, .outputs = {to}};
  cast.attributes = {{"to", static_cast<std::int64_t>(to->type.dtype)}};
  if (from->producer != nullptr) cast.origin = from->producer->origin;
  to->producer = &model.nodes.emplace_back(std::move(cast));
  nodes.push_back(to->producer);
}

Value* retyped(Model& model, const Value& value, DType dtype) {
  return model.add_value({dtype, value.type.dims}, &model.main());
}

Value* replace_input(Model& model, Value*& input, DType dtype) {
  Value* old = std::exchange(input, retyped(model, *input, dtype));
  input->name = std::exchange(old->name, {});
  if (old->data) input->data = converted(std::exchange(old->data, nullptr), dtype);
  return input;
}

}  // namespace opweave::impl
