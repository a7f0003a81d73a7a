// opweave export
#include "command.hpp"
#include "interruption.hpp"
#include "report/escape.hpp"
#include "report/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

namespace fs = std::filesystem;
using core::cat;

std::string summary_of(const Report& report, const fs::path& output) {
  std::size_t nodes = 0;
  for (const OperatorCount& op : report.operators) nodes += op.count;
  return cat("wrote ", output.string(), ": opset ", report.opset, ", ", core::counted(nodes, "node"), ", ",
             core::size_text(report.bytes), ", profile ", report.profile);
}

Status run(const Invocation& invocation) {
  const fs::path model = invocation.value("model");
  const Config& config = invocation.config;
  const fs::path output = config.output.empty() ? fs::path(model).replace_extension(".onnx") : config.output;

  Console& console = invocation.console;
  const Exporter exporter(Catalog::discover(config), config);
  console.debug("loaded the plugins");
  defer_interruptions();
  const Report report = exporter.run(model, output,
                                     {.log = [&](std::string_view text) { console.debug(text); },
                                      .progress = [&](auto written, auto total) { console.progress(written, total); },
                                      .cancelled = was_interrupted});

  console.show(report);
  if (report.ok()) console.info(summary_of(report, output));
  if (invocation.json()) print(core::json_of(report).document());
  resume_interruption();
  return status_of(report.problems);
}

}  // namespace

Command export_command() {
  return {{"export", "Convert a saved program to ONNX", {{"model", "MODEL", "", "A file from torch.export.save"}}},
          {},
          run};
}

}  // namespace opweave::cli
