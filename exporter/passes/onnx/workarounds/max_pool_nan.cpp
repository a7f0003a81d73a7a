// ONNX does not say what MaxPool gives for a window that holds a NaN, or nothing but minus infinity. Kernels skip the
// NaN and start from the lowest finite number. A second pool, over the kind of each element, finds those windows.
#include <limits>
#include <unordered_set>

#include "exporter/passes/onnx/workarounds/editor.hpp"
#include "exporter/passes/onnx/workarounds/features.hpp"
#include "ir/builder/simplify/simplify.hpp"

namespace opweave::impl::workarounds {
namespace {

using Limits = std::numeric_limits<double>;

bool may_hold_nan(const Value* x) {
  const Node* cast = made_by(x, "Cast");
  return is_floating((cast != nullptr ? cast->inputs[0] : x)->type.dtype) && is_floating(x->type.dtype) &&
         made_by(x, "DequantizeLinear") == nullptr;
}

Values pool_with_nan(Editor& editor, const Node& pool) {
  Builder& builder = editor.builder;
  Value* x = pool.inputs[0];
  const auto number = [&](double value) { return editor.number(value, x->type.dtype); };
  const auto where = [&](const char* comparison, Value* a, double b, Value* yes, Value* no) {
    return builder.op("Where", {builder.op(comparison, {a, number(b)}), yes, no});
  };
  // 0 for minus infinity, 1 for a number, and 2 for NaN, which fails both comparisons.
  Value* kinds = where("Greater", x, -Limits::infinity(), number(1), where("Less", x, 0, number(0), number(2)));
  const Values highest = editor.repeat(pool, kinds);
  Values results = editor.repeat(pool, x);
  results[0] = where("Less", highest[0], 1, number(-Limits::infinity()), results[0]);
  results[0] = where("Greater", highest[0], 1, number(Limits::quiet_NaN()), results[0]);
  if (results.size() > 1) {
    results[1] = where("Greater", highest[0], 1, highest[1], where("Less", highest[0], 1, highest[1], results[1]));
  }
  return results;
}

}  // namespace

void keep_nan_in_max_pools(Editor& editor) {
  std::unordered_set<const Node*> pools;
  for_each_node(editor.model.main(), [&](const Node& node) {
    if (node.is("MaxPool") && may_hold_nan(node.inputs[0])) pools.insert(&node);
  });
  if (pools.empty()) return;
  const Features features(editor.model);
  std::erase_if(pools, [&](const Node* pool) { return features.has(pool->inputs[0]); });
  editor.each_node([&](const Node& node) { return pools.contains(&node) ? pool_with_nan(editor, node) : Values{}; });
}

}  // namespace opweave::impl::workarounds
