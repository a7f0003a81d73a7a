#include "host/export_run.hpp"

#include <algorithm>

#include "host/conversion.hpp"
#include "host/ports.hpp"
#include "support/text.hpp"
#include "write/writer.hpp"

namespace opweave::core {
namespace {

void describe_model(Lowered& lowered, Report& report) {
  const Model& model = lowered.model;
  report.ir_version = ir_version(model);
  report.inputs = input_ports(model);
  report.outputs = output_ports(model);
  std::map<std::pair<std::string, std::string_view>, std::size_t> counts;
  for_each_node(model.main(), [&](const Node& node) {
    std::string op = node.domain.empty() ? node.op : cat(node.domain, "::", node.op);
    if (const auto found = lowered.dispatch_of.find(node.origin); found != lowered.dispatch_of.end()) {
      lowered.dispatches[found->second].became.push_back(op);
    }
    ++counts[{std::move(op), node.origin != nullptr ? std::string_view(node.origin->pack) : ""}];
  });
  for (const auto& [key, count] : counts) report.operators.push_back({key.first, std::string(key.second), count});
}

/// With none that works, the attempt at the usual opset says why.
Conversion convert_at_lowest(const Exporter::State& exporter, const Program& program) {
  for (const int opset : possible_opsets(exporter)) {
    try {
      if (Conversion conversion = convert(exporter, program, opset); conversion.ok()) return conversion;
    } catch (const Stop& stop) {
      if (stop.id() != Diagnostic::profile_violation) throw;
    }
  }
  return convert(exporter, program, exporter.opset);
}

void run(const Exporter::State& exporter, const std::filesystem::path& model, const std::filesystem::path& output,
         Report& report) {
  const Config& config = exporter.config;
  if (!config.lowest_opset) make_target(exporter, exporter.opset);  // a missing pack is told before a bad model
  if (std::error_code error; std::filesystem::equivalent(model, output, error)) {
    throw Stop(Diagnostic::write_failed, cat(output.string(), " is the input; choose another name for the output"));
  }
  const Program program = prepare(exporter, Input::open(model), report.problems);
  if (!report.ok()) return;

  Conversion conversion =
      config.lowest_opset ? convert_at_lowest(exporter, program) : convert(exporter, program, exporter.opset);
  Lowered& lowered = *conversion.lowered;
  report.opset = conversion.target->opset();
  if (conversion.ok()) {
    describe_model(lowered, report);
  } else {
    advise(exporter, program, conversion);
  }
  std::ranges::move(lowered.problems, std::back_inserter(report.problems));
  report.dispatches = std::move(lowered.dispatches);
  if (!report.ok()) return;

  write_file(lowered.model, output, {.external_data = config.external_data})->commit();
}

}  // namespace

Report export_file(const Exporter::State& exporter, const std::filesystem::path& model,
                   const std::filesystem::path& output) {
  Report report{.model = model.string(), .opset = exporter.opset, .problems = exporter.problems};
  if (report.ok()) report_failures(report.problems, [&] { run(exporter, model, output, report); });
  return report;
}

}  // namespace opweave::core
