#include "host/conversion.hpp"

#include "interface/interface.hpp"
#include "report/files.hpp"
#include "stages/infer.hpp"
#include "stages/stages.hpp"
#include "tidy/tidy.hpp"

namespace opweave::core {

Program prepare(const Exporter::State& exporter, const ProgramSource& source, std::vector<Problem>& problems,
                const std::vector<std::string>& also_expose) {
  const Registry& registry = exporter.registry.value();
  const std::optional<Registry> own = source.builder ? std::optional(Registry({}, {source.builder}, {})) : std::nullopt;
  Program program = read_program(own ? *own : registry, source.bytes, exporter.config);
  settle_inputs(program, exporter.config, problems);
  Config selection = exporter.config;
  selection.expose.insert(selection.expose.end(), also_expose.begin(), also_expose.end());
  select_outputs(program, registry, selection);
  if (needs_inference(program)) {
    const int newest = registry.gap_in_cover(highest_opset).value_or(highest_opset + 1) - 1;
    infer_and_functionalize(program, registry, *make_target(exporter, std::max(newest, lowest_opset), Profile{}),
                            problems);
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
                              .checkpoint = checkpoint});
  if (!conversion.ok()) return conversion;
  Model& model = conversion.lowered->model;
  tidy(model, *conversion.target);
  shape_interface(model, *conversion.target, config);
  conversion.target->check_model(model);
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
