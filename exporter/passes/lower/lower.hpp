// The pass that runs one rule for each source node.
#pragma once

#include "core/dispatch/lowered.hpp"
#include "core/plugins/registry.hpp"
#include "ir/legality/target.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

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
  /// These weights become inputs that default to their values.
  std::vector<SourceId> weight_inputs;
};

/// Goes on after a refused node, to find all of them. Throws ExportError for a faulty pack.
std::unique_ptr<Lowered> lower(const Program& program, const Registry& registry, const Target& target,
                               const LowerOptions& options);

}  // namespace opweave::impl
