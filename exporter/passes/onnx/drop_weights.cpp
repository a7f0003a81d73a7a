// For `export_params`: the weights, which lowering has made inputs, lose their defaults.
#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

bool drop_weights(Model& model, PassContext& cx) {
  if (cx.config.export_params) return false;
  for (Value* input : model.main().inputs) input->data = nullptr;
  return true;
}

}  // namespace opweave::impl
