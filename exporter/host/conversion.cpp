#include "exporter/host/conversion.hpp"

#include "exporter/passes/pipeline.hpp"
#include "exporter/read/read.hpp"
#include "exporter/report/files.hpp"

namespace opweave::impl {
namespace {

/// For lowerings that only find out about the program: the newest opset, with nothing denied.
std::unique_ptr<Target> widest_target(const Exporter::State& exporter) {
  const int newest = exporter.registry.value().gap_in_cover(highest_opset).value_or(highest_opset + 1) - 1;
  return make_target(exporter, std::max(newest, lowest_opset), Profile{});
}

}  // namespace

Program prepare(const Exporter::State& exporter, const ProgramSource& source, std::vector<Problem>& problems,
                const Callbacks& callbacks, const std::vector<std::string>& also_expose) {
  const Registry& registry = exporter.registry.value();
  const std::optional<Registry> own = source.builder ? std::optional(Registry({}, {source.builder}, {})) : std::nullopt;
  Program program = read_program(own ? *own : registry, source.bytes, exporter.config);
  Config config = exporter.config;
  config.expose.insert(config.expose.end(), also_expose.begin(), also_expose.end());
  const std::unique_ptr<Target> target = widest_target(exporter);
  PassContext cx{config, registry, *target, problems, callbacks};
  run_torch_passes(program, cx);
  return program;
}

Conversion convert(const Exporter::State& exporter, const Program& program, int opset, const Callbacks& callbacks) {
  Conversion conversion{make_target(exporter, opset), nullptr};
  conversion.lowered = run_onnx_passes(program, exporter.config, exporter.registry.value(), *conversion.target,
                                       callbacks, wants_dispatches(exporter.config));
  return conversion;
}

std::vector<int> possible_opsets(const Exporter::State& exporter) {
  const int last = exporter.registry.value().gap_in_cover(highest_opset).value_or(highest_opset + 1) - 1;
  std::vector<int> opsets;
  for (int opset = exporter.profile.lowest_opset; opset <= std::min(last, exporter.profile.highest_opset); ++opset)
    opsets.push_back(opset);
  return opsets;
}

}  // namespace opweave::impl
