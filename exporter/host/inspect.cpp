// Tries a model at every opset, and writes nothing.
#include <algorithm>
#include <opweave/inspection.hpp>
#include <ranges>

#include "exporter/host/abridge.hpp"
#include "exporter/host/conversion.hpp"
#include "exporter/report/ports.hpp"
#include "support/cancellation.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

bool is_error(const Problem& problem) { return problem.severity == Severity::error; }

std::vector<OperatorCount> count_operators(const Program& program, const Registry& registry) {
  std::map<std::string_view, std::size_t> counts;
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) ++counts[node.op];
  }
  std::vector<OperatorCount> operators;
  for (const auto& [op, count] : counts) {
    const Entry* declaration = registry.entry(registry.declared(op), OPW_ENTRY_OPERATOR);
    operators.push_back({std::string(op), declaration != nullptr ? declaration->plugin->name : "", count});
  }
  return operators;
}

Port recorded_port(std::string name, const Program& program, SourceId id) {
  const RecordedType& type = program.values[id].type;
  Port port{std::move(name), std::string(name_of(type.kind == OPW_SIZE ? i64 : type.dtype)), {}};
  for (const std::optional<Sym>& size : type.shape.value_or(RecordedDims{})) {
    port.shape.push_back(size ? substitute(*size, program.bindings).value_or(*size).text() : "?");
  }
  return port;
}

void describe_program(const Program& program, Inspection& inspection) {
  for (const ProgramInput& input : program.inputs) {
    inspection.inputs.push_back(recorded_port(input.name, program, input.value));
  }
  for (const ProgramOutput& output : program.outputs) {
    for_each_source(output.value, [&](SourceId id) {
      const std::string name = output.name.empty() ? cat(inspection.outputs.size()) : output.name;
      inspection.outputs.push_back(recorded_port(name, program, id));
    });
  }
}

std::vector<Problem> blockers_at(int opset, const ExporterState& exporter, const Program& program,
                                 Inspection& inspection) {
  std::vector<Problem> problems;
  report_failures(problems, [&] {
    const Conversion conversion = convert(exporter, program, opset);
    problems = std::move(conversion.lowered->problems);
    if (!conversion.ok()) return;
    inspection.inputs = input_ports(conversion.lowered->model);
    inspection.outputs = output_ports(conversion.lowered->model);
  });
  std::erase_if(problems, std::not_fn(is_error));
  return problems;
}

/// None if more than a node's rule is amiss, which only the whole program can explain.
std::optional<std::vector<Problem>> refusals_at(int opset, const ExporterState& exporter, const Abridged& abridged) {
  std::optional<std::vector<Problem>> refusals;
  std::vector<Problem> failures;
  report_failures(failures, [&] {
    const Conversion conversion = convert(exporter, abridged.program, opset);
    const Lowered& lowered = *conversion.lowered;
    if (std::ranges::count_if(lowered.problems, is_error) != std::ssize(lowered.refused)) return;
    refusals.emplace();
    for (const auto& [node, problem] : lowered.refused) {
      refusals->push_back(lowered.problems[problem]);
      const auto repeats = abridged.repeats.find(node);
      if (repeats == abridged.repeats.end()) continue;
      for (const Location& place : repeats->second) refusals->emplace_back(lowered.problems[problem]).location = place;
    }
  });
  return refusals;
}

/// From the newest opset down. The whole program is converted until it passes once, which also gives its interface.
void try_opsets(const std::vector<int>& opsets, const ExporterState& exporter, const Program& program,
                Inspection& inspection) {
  const std::unique_ptr<Abridged> abridged = abridge(program);
  bool passed = false;
  for (const int opset : std::views::reverse(opsets)) {
    check_cancellation();
    std::optional<std::vector<Problem>> blockers = abridged ? refusals_at(opset, exporter, *abridged) : std::nullopt;
    Inspection unused;
    if (!blockers || (blockers->empty() && !passed))
      blockers = blockers_at(opset, exporter, program, passed ? unused : inspection);
    passed = passed || blockers->empty();
    inspection.opsets.insert(inspection.opsets.begin(), {opset, std::move(*blockers)});
  }
}

void examine(const ExporterState& exporter, const Source& model, Inspection& inspection) {
  const std::vector<int> opsets = possible_opsets(exporter);
  if (opsets.empty()) make_target(exporter, exporter.opset);  // says which pack is missing
  const Registry& registry = exporter.registry.value();
  const ProgramSource source = open_source(model);
  // The passes rewrite the program, and a user wants to see the operators that the file holds.
  inspection.operators = count_operators(read_source(exporter, source), registry);

  std::vector<Problem> problems;
  const Program program = prepare(exporter, source, problems);
  std::vector<Problem> everywhere;
  for (Problem& problem : problems)
    (is_error(problem) ? everywhere : inspection.problems).push_back(std::move(problem));
  describe_program(program, inspection);
  if (everywhere.empty()) return try_opsets(opsets, exporter, program, inspection);
  for (const int opset : opsets) inspection.opsets.push_back({opset, everywhere});
}

}  // namespace

Inspection inspect(const ExporterState& exporter, const Source& model, const Callbacks& callbacks) {
  const CancellationScope scope(callbacks.cancelled);
  Inspection inspection{.model = path_of(model).string(), .problems = exporter.problems};
  if (std::ranges::any_of(inspection.problems, is_error)) return inspection;
  report_failures(inspection.problems, [&] {
    examine(exporter, model, inspection);
    check_cancellation();
  });
  return inspection;
}

}  // namespace opweave::impl
