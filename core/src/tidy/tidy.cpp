#include "tidy/tidy.hpp"

#include <algorithm>

namespace opweave::core {
namespace {

void drop_dead(Graph& graph, std::vector<bool>& live) {
  for (const Value* output : graph.outputs) live[output->id] = true;
  std::vector<Node*> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of((*node)->outputs, [&](const Value* value) { return live[value->id]; })) continue;
    for_each_subgraph(**node, [&](Graph& inner) { drop_dead(inner, live); });
    for (const Value* input : (*node)->inputs) {
      if (input != nullptr) live[input->id] = true;
    }
    kept.push_back(*node);
  }
  graph.nodes.assign(kept.rbegin(), kept.rend());
}

}  // namespace

void tidy(Model& model, const Target& /*target*/) {
  std::vector<bool> live(model.values.size(), false);
  drop_dead(model.main(), live);
}

}  // namespace opweave::core
