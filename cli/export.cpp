// opweave export
#include <csignal>

#include "command.hpp"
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
  return cat("wrote ", output.string(), ": opset ", report.opset, ", ", core::counted(nodes, "node"));
}

Status run(const Invocation& invocation) {
  const fs::path model = invocation.value("model");
  const Config& config = invocation.config;
  const fs::path output = config.output.empty() ? fs::path(model).replace_extension(".onnx") : config.output;

  // A file that passes the size limit should fail as a full disk does, not end the process.
  std::signal(SIGXFSZ, SIG_IGN);
  const Exporter exporter(Catalog::discover(config), config);
  const Report report = exporter.run(model, output);

  invocation.console.show(report);
  if (report.ok()) invocation.console.info(summary_of(report, output));
  if (invocation.json()) print(core::json_of(report).document());
  return status_of(report.problems);
}

}  // namespace

Command export_command() {
  return {{"export", "Convert a saved program to ONNX", {{"model", "MODEL", "", "A file from torch.export.save"}}},
          {},
          run};
}

}  // namespace opweave::cli
