#include "ir/legality/deferral.hpp"

#include <algorithm>

namespace opweave::impl {
namespace {

/// Gives up after `steps` nodes.
bool reads_only_constants(const Node& node, int& steps) {
  --steps;
  return steps > 0 && !node.inputs.empty() && std::ranges::all_of(node.inputs, [&](const Value* input) {
           return input == nullptr || input->is_constant() ||
                  (input->producer != nullptr && reads_only_constants(*input->producer, steps));
         });
}

}  // namespace

bool Deferral::covers(const Node& node, bool is_in_opset) {
  if (!node.domain.empty() || node.checks || node.origin == nullptr || strict_origins.contains(node.origin->name) ||
      strict_operators.contains(node.op)) {
    return false;
  }
  int steps = 64;
  // A batch norm folds into the layer before it.
  const bool may_vanish =
      rewritten.contains(node.op) || (is_in_opset && (all_denials || node.is("BatchNormalization")));
  const bool covered = (may_vanish && !only_constants) || (is_in_opset && reads_only_constants(node, steps));
  used = used || covered;
  return covered;
}

}  // namespace opweave::impl
