#include "exporter/host/conversion.hpp"

#include "exporter/passes/pipeline.hpp"
#include "exporter/read/read.hpp"
#include "exporter/report/files.hpp"
#include "exporter/verify/calibration.hpp"

namespace opweave::impl {
namespace {

/// For lowerings that only find out about the program: the newest opset, with nothing denied. That a pack for a later
/// one is merely installed must change nothing.
std::unique_ptr<Target> widest_target(const ExporterState& exporter) {
  const Registry& registry = exporter.registry.value();
  const int newest = std::min(registry.last_opset(), std::max(registry.last_chosen_opset(), exporter.opset));
  return make_target(exporter, std::max(newest, lowest_opset), Profile{});
}

}  // namespace

std::filesystem::path path_of(const Source& model) {
  const auto* path = std::get_if<std::filesystem::path>(&model);
  return path != nullptr ? *path : std::filesystem::path();
}

ProgramSource open_source(const Source& model) {
  if (const auto* path = std::get_if<std::filesystem::path>(&model)) return {Input::open(*path), nullptr};
  if (const auto* bytes = std::get_if<std::span<const std::byte>>(&model)) return {Input::view(*bytes), nullptr};
  return {Input::view({}), describe_host_pack(std::get<HostPack>(model))};
}

Program read_source(const ExporterState& exporter, const ProgramSource& source) {
  const std::optional<Registry> own = source.builder ? std::optional(Registry({}, {source.builder}, {})) : std::nullopt;
  return read_program(own ? *own : exporter.registry.value(), source.bytes, exporter.config);
}

Program prepare(const ExporterState& exporter, const ProgramSource& source, std::vector<Problem>& problems,
                const Callbacks& callbacks, const std::vector<std::string>& also_expose) {
  const Registry& registry = exporter.registry.value();
  Program program = read_source(exporter, source);
  Config config = exporter.config;
  config.expose.insert(config.expose.end(), also_expose.begin(), also_expose.end());
  const std::unique_ptr<Target> target = widest_target(exporter);
  PassContext cx{config, registry, *target, problems, callbacks};
  cx.explains = wants_dispatches(config);
  run_torch_passes(program, cx);
  return program;
}

Conversion convert(const ExporterState& exporter, const Program& program, int opset, const Callbacks& callbacks,
                   bool expanded) {
  Conversion conversion{make_target(exporter, opset), nullptr};
  if (expanded) conversion.expanded_for = make_target(exporter, opset, load_profile({}, {}));
  conversion.lowered =
      run_onnx_passes(program, exporter.config, exporter.registry.value(), *conversion.target, callbacks,
                      {wants_dispatches(exporter.config), conversion.expanded_for.get(),
                       calibration(exporter.config, exporter.registry.value())});
  return conversion;
}

std::vector<int> possible_opsets(const ExporterState& exporter) {
  const int last = exporter.registry.value().last_opset();
  std::vector<int> opsets;
  for (int opset = exporter.profile.lowest_opset; opset <= std::min(last, exporter.profile.highest_opset); ++opset)
    opsets.push_back(opset);
  return opsets;
}

}  // namespace opweave::impl
