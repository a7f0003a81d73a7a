#include "workarounds/workarounds.hpp"

#include "tidy/passes.hpp"
#include "workarounds/editor.hpp"

namespace opweave::core {

void apply_workarounds(Model& model, const Target& target, std::vector<Problem>& problems) {
  using namespace workarounds;
  // Fusions come last, since the others write nodes that could be fused.
  const std::initializer_list<std::pair<std::string_view, void (*)(Editor&)>> passes{
      {"int8-overflow", make_weights_unsigned}, {"integer-square", avoid_integer_squares},
      {"max-pool-nan", keep_nan_in_max_pools},  {"norm-variance", center_norms},
      {"sigmoid-tail", compute_tails_exactly},  {"unsound-fusions", prevent_unsound_fusions}};
  for (const auto& [name, pass] : passes) {
    if (!target.profile().workarounds.contains(name)) continue;
    Editor editor(model, target, name, problems);
    pass(editor);
    if (editor.has_replaced()) tidying::drop_dead(model);
  }
}

}  // namespace opweave::core
