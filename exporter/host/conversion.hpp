// The way of a model, from its bytes to a finished ONNX graph.
#pragma once

#include "exporter/host/state.hpp"
#include "exporter/passes/lower/lower.hpp"

namespace opweave::impl {

/// A program that was lowered for one target.
struct Conversion {
  std::unique_ptr<Target> target;
  std::unique_ptr<Lowered> lowered;
  std::unique_ptr<Target> expanded_for;

  [[nodiscard]] bool ok() const { return lowered->refused.empty(); }
};

struct ProgramSource {
  std::shared_ptr<const Input> bytes;
  /// If it is not null, its readers run in place of the plugins'.
  std::shared_ptr<const Plugin> builder;
};

/// Throws ExportError.
ProgramSource open_source(const Source& model);
/// The path, or "" for a model in memory.
std::filesystem::path path_of(const Source& model);
Program read_source(const ExporterState& exporter, const ProgramSource& source);

/// Reads it, and runs the passes that do not depend on the opset. Throws ExportError; lesser problems go to `problems`.
Program prepare(const ExporterState& exporter, const ProgramSource& source, std::vector<Problem>& problems,
                const Callbacks& callbacks = {}, const std::vector<std::string>& also_expose = {});

/// Lowers and, if no node is refused, optimizes and checks. With `expanded`, the vendors' operators are replaced by
/// their expansions, for onnxruntime. Throws ExportError.
Conversion convert(const ExporterState& exporter, const Program& program, int opset, const Callbacks& callbacks = {},
                   bool expanded = false);

/// The opsets that the profile allows and the packs cover, in order.
std::vector<int> possible_opsets(const ExporterState& exporter);

/// Adds a warning for each operator whose rules in the config were likely meant for this program, and did not run.
void warn_of_unused_rules(const ExporterState& exporter, const Program& program, Lowered& lowered);

/// Adds to each refusal what the user can do about it.
void advise(const ExporterState& exporter, const Program& program, Conversion& refused);

}  // namespace opweave::impl
