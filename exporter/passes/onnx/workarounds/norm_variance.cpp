// A kernel that takes the variance as mean(x^2) - mean(x)^2 loses it where the mean is far above the spread, and one
// that rounds the mean amplifies that in a row of equal values. No norm changes if the mean is subtracted before it.
#include "exporter/passes/onnx/workarounds/editor.hpp"
#include "exporter/passes/onnx/workarounds/features.hpp"
#include "exporter/passes/onnx/workarounds/written_norm.hpp"
#include "ir/onnx/operands.hpp"

namespace opweave::impl::workarounds {
namespace {

/// The axes of a norm's statistics. None for another node.
std::optional<std::vector<bool>> normalized_axes(const Node& node) {
  const bool by_layer = node.is("LayerNormalization") && node.outputs.size() == 1;
  if ((!by_layer && !node.is("InstanceNormalization")) || node.inputs[0]->rank() < 1) return std::nullopt;
  const auto rank = static_cast<std::size_t>(node.inputs[0]->rank());
  std::vector<bool> axes(by_layer ? axis_of(node, node.integer("axis", -1), rank) : 2, false);
  axes.resize(rank, true);
  return axes;
}

Value* centered(Editor& editor, Value* x, const std::vector<bool>& marked) {
  Shape axes;
  for (std::int64_t axis = 0; axis < std::ssize(marked); ++axis) {
    if (marked[axis]) axes.push_back(axis);
  }
  Value* result = editor.builder.op("Sub", {x, editor.along("ReduceMean", x, axes)});
  editor.builder.refine(result, x->type.dims.value());
  return result;
}

}  // namespace

void center_norms(Editor& editor) {
  std::vector<std::pair<const Node*, std::vector<bool>>> norms;
  for_each_node(editor.model.main(), [&](const Node& node) {
    if (auto axes = normalized_axes(node)) norms.emplace_back(&node, std::move(*axes));
    const std::optional<WrittenNorm> written = norm_ending_in(node);
    const Node* mean = written && written->centering != nullptr ? subtracted_mean(*written->centering) : nullptr;
    if (mean == nullptr || mean->inputs[0]->rank() < 1) return;
    if (auto axes = reduced_axes(*mean)) norms.emplace_back(written->centering, std::move(*axes));
  });
  if (norms.empty()) return;

  const Features features(editor.model);
  std::unordered_map<const Node*, std::vector<bool>> at_risk;
  for (auto& [norm, axes] : norms) {
    const Value* x = norm->inputs[0];
    // The kernels of InstanceNormalization subtract the mean first, so that only raw data is far enough for them.
    const bool safe = norm->is("InstanceNormalization") ? features.has(x) : features.spreads(x, axes);
    if (!safe) at_risk.emplace(norm, std::move(axes));
  }
  editor.each_node([&](Node& node) -> Values {
    const auto found = at_risk.find(&node);
    if (found == at_risk.end()) return {};
    if (node.is("Sub")) return {centered(editor, editor.repeat(node, node.inputs[0]).front(), found->second)};
    node.inputs[0] = centered(editor, node.inputs[0], found->second);
    return {};
  });
}

}  // namespace opweave::impl::workarounds
