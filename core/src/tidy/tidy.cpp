#include "tidy/tidy.hpp"

#include "tidy/passes.hpp"

namespace opweave::core {
namespace tidying {

Uses::Uses(const Model& model) : counts_(model.values.size(), 0) {
  add(model.main().outputs, 1);
  for_each_node(model.main(), [&](const Node& node) {
    add(node.inputs, 1);
    for_each_subgraph(node, [&](const Graph& graph) { add(graph.outputs, 1); });
  });
}

void Uses::add(const Value* value, int count) {
  if (value->id >= counts_.size()) counts_.resize(2 * value->id + 1, 0);
  counts_[value->id] += count;
}

void Uses::add(const std::vector<Value*>& values, int count) {
  for (const Value* value : values) {
    if (value != nullptr) add(value, count);
  }
}

}  // namespace tidying

void tidy(Model& model, const Target& target) {
  // Each round is linear. Real models settle in two or three; the limit keeps any other from taking long.
  constexpr int most_rounds = 6;
  tidying::Constants constants(model);
  tidying::unshare_subgraphs(model);
  tidying::drop_dead(model);
  constants.merge();
  tidying::Allowance allowance = tidying::allowance_for(model);
  bool changed = true;
  for (int round = 0; changed && round < most_rounds; ++round) {
    tidying::fold_constants(model, constants, allowance);
    tidying::drop_dead(model);
    changed = tidying::sweep(model, target, constants);
    tidying::drop_dead(model);
  }
}

}  // namespace opweave::core
