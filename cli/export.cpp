// opweave export
#include <system_error>

#include "command.hpp"
#include "support/escape.hpp"
#include "support/json.hpp"
#include "support/os/interruption.hpp"
#include "support/os/streams.hpp"
#include "support/report_paths.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

namespace fs = std::filesystem;
using impl::cat;

std::string summary_of(const Report& report, const fs::path& output) {
  std::size_t nodes = 0;
  for (const OperatorCount& op : report.operators) nodes += op.count;
  return cat("wrote ", output.string(), ": opset ", report.opset, ", ", impl::counted(nodes, "node"), ", ",
             impl::size_text(report.bytes), ", profile ", report.profile);
}

/// The JSON would be mixed into such a file, or be lost when that is replaced.
void refuse_standard_output(const fs::path& path) {
  if (impl::is_standard_output(path)) {
    throw ConfigError(cat("--json prints to standard output, and that is also ", path.string()));
  }
}

/// Once the model is in place, the export has succeeded.
void print_json(const Report& report, const Config& config, Console& console) {
  try {
    print(impl::json_text(impl::json_of(impl::without_absolute_paths(report, config))));
  } catch (const std::system_error& error) {
    console.show(
        std::vector{Problem{.id = Diagnostic::write_failed, .severity = Severity::warning, .message = error.what()}});
  }
}

Status run_export(const Invocation& invocation) {
  const fs::path model = invocation.value("model");
  Config config = invocation.config;
  if (config.output.empty()) config.output = fs::path(model).replace_extension(".onnx");
  const fs::path& output = config.output;
  if (invocation.json()) {
    refuse_standard_output(output);
    for (const fs::path& report : config.reports) refuse_standard_output(report);
  }

  Console& console = invocation.console;
  const Exporter exporter(Catalog::discover(config), config);
  console.debug("loaded the plugins");
  impl::defer_interruptions();
  const Report report = exporter.run(model, output,
                                     {.log = [&](std::string_view text) { console.debug(text); },
                                      .progress = [&](auto written, auto total) { console.progress(written, total); },
                                      .cancelled = impl::was_interrupted,
                                      .print = [&](std::string_view text) { console.graph(text); }});

  console.show(report);
  if (report.ok()) console.info(summary_of(report, output));
  if (invocation.json()) print_json(report, config, console);
  impl::resume_interruption();
  return status_of(report.problems);
}

}  // namespace

Command export_command() {
  return {{"export",
           "Convert a saved program to ONNX",
           {{"model", "MODEL", "", "A file from torch.export.save or torch.jit.save"}}},
          std::nullopt,
          run_export};
}

}  // namespace opweave::cli
