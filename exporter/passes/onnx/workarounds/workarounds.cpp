// Rewrites valid graphs that the profile's runtime would compute wrongly.
#include "exporter/passes/common/passes.hpp"
#include "exporter/passes/onnx/workarounds/editor.hpp"

namespace opweave::impl {

bool apply_workarounds(Model& model, PassContext& cx) {
  using namespace workarounds;
  // Fusions come last, since the others write nodes that could be fused.
  const std::initializer_list<std::pair<std::string_view, void (*)(Editor&)>> passes{
      {"int8-overflow", make_weights_unsigned}, {"integer-square", avoid_integer_squares},
      {"max-pool-nan", keep_nan_in_max_pools},  {"norm-variance", center_norms},
      {"sigmoid-tail", compute_tails_exactly},  {"unsound-fusions", prevent_unsound_fusions}};
  for (const auto& [name, pass] : passes) {
    if (!cx.target.profile().workarounds.contains(name)) continue;
    Editor editor(model, cx.target, name, cx.problems);
    pass(editor);
    if (editor.has_replaced()) eliminate_dead_code(model, cx);
  }
  return !cx.target.profile().workarounds.empty();
}

}  // namespace opweave::impl
