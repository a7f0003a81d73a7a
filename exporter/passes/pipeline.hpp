// Runs the passes. Each function throws ExportError.
#pragma once

#include "core/dispatch/lowered.hpp"
#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

/// What does not depend on the opset, on a program that was just read.
void run_torch_passes(Program& program, PassContext& cx);

struct PipelineOptions {
  bool record_dispatches = false;
  /// For verification: if it is not null, the vendors' operators are expanded, and the result is for this target.
  const Target* expand_for = nullptr;
  Calibrate calibrate;
};

/// Lowers for `target` and, unless a node is refused, runs the passes on the ONNX graph.
std::unique_ptr<Lowered> run_onnx_passes(const Program& program, const Config& config, const Registry& registry,
                                         const Target& target, const Callbacks& callbacks,
                                         const PipelineOptions& options);

/// The group of passes that leaves nothing for a simplifier to do.
bool optimize(Model& model, PassContext& cx);

/// Refuses a name in Config::print_after that no pass has.
void check_pass_names(const Config& config);

}  // namespace opweave::impl
