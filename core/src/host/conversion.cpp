#include "host/conversion.hpp"

#include "interface/interface.hpp"
#include "interface/precision.hpp"
#include "report/files.hpp"
#include "stages/infer.hpp"
#include "stages/stages.hpp"
#include "target/legalize.hpp"
#include "tidy/tidy.hpp"
#include "workarounds/workarounds.hpp"

namespace opweave::core {
namespace {

/// For lowerings that only find out about the program: the newest opset, with nothing denied.
std::unique_ptr<Target> widest_target(const Exporter::State& exporter) {
  const int newest = exporter.registry.value().gap_in_cover(highest_opset).value_or(highest_opset + 1) - 1;
  return make_target(exporter, std::max(newest, lowest_opset), Profile{});
}

/// The numbers of the nodes that are left after a cut.
std::set<std::size_t> kept_nodes(const Program& whole, const Registry& registry, const Config& config) {
  std::optional<Program> cut;
  if (!config.cut.empty()) select_outputs(cut.emplace(whole), registry, config);
  std::set<std::size_t> numbers;
  for (const Block& block : (cut ? *cut : whole).blocks) {
    for (const SourceNode& node : block.nodes) numbers.insert(node.number);
  }
  return numbers;
}

}  // namespace

Program prepare(const Exporter::State& exporter, const ProgramSource& source, std::vector<Problem>& problems,
                const std::vector<std::string>& also_expose) {
  const Registry& registry = exporter.registry.value();
  const std::optional<Registry> own = source.builder ? std::optional(Registry({}, {source.builder}, {})) : std::nullopt;
  Program program = read_program(own ? *own : registry, source.bytes, exporter.config);
  SizeAnalysis analysis;
  if (!program.assumptions.ranges.empty() || !program.assumptions.guards.empty()) {
    analysis =
        analyze_sizes(program, registry, *widest_target(exporter), kept_nodes(program, registry, exporter.config));
  }
  settle_inputs(program, exporter.config, analysis, problems);
  Config selection = exporter.config;
  selection.expose.insert(selection.expose.end(), also_expose.begin(), also_expose.end());
  select_outputs(program, registry, selection);
  if (needs_inference(program)) {
    program.types_are_proven = true;
    infer_and_functionalize(program, registry, *widest_target(exporter), problems);
  } else {
    functionalize(program, registry, problems);
  }
  fuse(program, registry);
  return program;
}

Conversion convert(const Exporter::State& exporter, const Program& program, int opset,
                   const std::function<void()>& checkpoint) {
  const Config& config = exporter.config;
  Conversion conversion{make_target(exporter, opset), nullptr};
  conversion.lowered = lower(program, exporter.registry.value(), *conversion.target,
                             {.record_dispatches = wants_dispatches(config),
                              .source_lines = config.source_lines,
                              .drop_unused_unknowns = !config.cut.empty(),
                              .runtime_checks = config.runtime_checks,
                              .checkpoint = checkpoint});
  if (!conversion.ok()) return conversion;
  Model& model = conversion.lowered->model;
  if (config.float16) widen_bfloat16(model);
  tidy(model, *conversion.target);
  apply_workarounds(model, *conversion.target, conversion.lowered->problems);
  shape_interface(model, *conversion.target, config, conversion.lowered->problems);
  legalize(model, *conversion.target);
  conversion.target->check_model(model);
  if (const std::optional<Problem> warning = check_integer_range(model, conversion.target->profile()))
    conversion.lowered->problems.push_back(*warning);
  return conversion;
}

std::vector<int> possible_opsets(const Exporter::State& exporter) {
  const int last = exporter.registry.value().gap_in_cover(highest_opset).value_or(highest_opset + 1) - 1;
  std::vector<int> opsets;
  for (int opset = exporter.profile.lowest_opset; opset <= std::min(last, exporter.profile.highest_opset); ++opset)
    opsets.push_back(opset);
  return opsets;
}

}  // namespace opweave::core
