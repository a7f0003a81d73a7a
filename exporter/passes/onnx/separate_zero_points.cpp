// With session.x64quantprecision, onnxruntime converts each int8 weight and its zero point to uint8, and then fails to
// load a model in which two weights share a zero point.
#include <unordered_set>

#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

bool separate_zero_points(Model& model, PassContext& /*cx*/) {
  std::unordered_set<const Value*> taken;
  bool changed = false;
  for_each_node(model.main(), [&](Node& node) {
    const Value* zero_point = node.is("DequantizeLinear") ? node.input(2) : nullptr;
    if (zero_point == nullptr || zero_point->type.dtype != i8 || !zero_point->is_constant()) return;
    if (!node.inputs[0]->is_constant() || taken.insert(zero_point).second) return;
    node.inputs[2] = model.add_constant(zero_point->data, {});
    changed = true;
  });
  return changed;
}

}  // namespace opweave::impl
