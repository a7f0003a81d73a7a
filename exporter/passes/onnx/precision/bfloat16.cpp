// Bfloat16 on its way to float16: it becomes float32, which holds all its values and from which the rest is converted.
#include "exporter/passes/onnx/precision/precision.hpp"
#include "ir/legality/conformance.hpp"
#include "support/text.hpp"

namespace opweave::impl {

bool widen_bfloat16(Model& model, PassContext& cx) {
  if (!cx.config.float16) return false;
  for_each_node(model.main(), [](const Node& node) {
    if (node.is("BitCast") && (node.inputs[0]->type.dtype == bf16 || node.outputs[0]->type.dtype == bf16)) {
      throw ExportError(Diagnostic::bad_interface,
                        cat("cannot convert to float16: ", node.origin != nullptr ? node.origin->name : "the program",
                            " reads the bits of bfloat16 numbers; export without --float16"));
    }
  });
  for (Value& value : model.values) {
    if (value.type.dtype != bf16) continue;
    value.type.dtype = f32;
    if (value.data) value.data = converted(value.data, f32);
  }
  for (Node& node : model.nodes) {
    for (Attribute& attribute : node.attributes) {
      auto* dtype = std::get_if<std::int64_t>(&attribute.value);
      if (dtype != nullptr && among(attribute.name, "dtype output_dtype to") && static_cast<DType>(*dtype) == bf16) {
        *dtype = static_cast<std::int64_t>(f32);
      }
      auto* tensor = std::get_if<TensorPtr>(&attribute.value);
      if (tensor != nullptr && (*tensor)->dtype() == bf16) *tensor = converted(*tensor, f32);
    }
  }
  return true;
}

}  // namespace opweave::impl
