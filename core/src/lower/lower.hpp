// The stage that runs one rule for each source node.
#pragma once

#include <set>
#include <unordered_map>

#include "graph/graph.hpp"
#include "plugins/registry.hpp"
#include "source/program.hpp"
#include "target/target.hpp"

namespace opweave::core {

struct LowerOptions {
  bool record_dispatches = false;
  bool source_lines = false;
  /// Drops unknown operators whose results nothing uses, though they might write.
  bool drop_unused_unknowns = false;
  bool runtime_checks = true;
  /// Only finds out about sizes: fills Lowered::facts and Lowered::shapes, and emits no checks.
  bool analysis = false;
  /// Also lowers the nodes that no output needs.
  bool all_nodes = false;
  /// Called before each node. It may throw Stop to cancel.
  std::function<void()> checkpoint;
};

struct Lowered {
  Model model;  ///< meaningless if a node was refused
  std::vector<Problem> problems;
  /// The nodes that no rule took, each with the index of its problem.
  std::vector<std::pair<const SourceNode*, std::size_t>> refused;
  /// The rules and expansions that gave a result.
  std::set<const Entry*> used;
  /// What the model is valid for, each once.
  std::vector<std::string> conditions;
  std::vector<SizeFact> facts;
  /// The proven shape of each source tensor, by its id.
  std::vector<std::optional<Dims>> shapes;
  std::vector<Dispatch> dispatches;
  std::unordered_map<const Origin*, std::size_t> dispatch_of;
};

/// Goes on after a refused node, to find all of them. Throws Stop for a faulty pack.
std::unique_ptr<Lowered> lower(const Program& program, const Registry& registry, const Target& target,
                               const LowerOptions& options);

}  // namespace opweave::core
