// opweave packs
#include "command.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;

std::string state_of(const PackInfo& pack) {
  if (pack.hidden) return "hidden";
  return pack.on ? "on" : "off";
}

std::string text_of(const std::vector<PackInfo>& packs) {
  std::vector<std::vector<std::string>> rows{{"PACK", "KIND", "COVERS", "RULES", "STATE", "VERSION", "PATH"}};
  for (const PackInfo& pack : packs) {
    std::string covers = pack.first_opset > 0 ? cat(pack.first_opset) : "-";
    if (pack.last_opset > pack.first_opset) covers += cat('-', pack.last_opset);
    rows.push_back({pack.name, pack.kind, covers, cat(pack.rules), state_of(pack),
                    pack.version.empty() ? "-" : pack.version, pack.path.string()});
  }
  return table_of(rows);
}

/// A warning fails the check too.
Status check(const Invocation& invocation, const std::string& library) {
  const std::vector<Problem> problems = Catalog::discover(invocation.config).check(library);
  if (invocation.json()) print(impl::json_text(impl::json_of(problems)));
  invocation.console.show(problems);
  if (!problems.empty()) return failed;
  invocation.console.info(library + " is clean");
  return done;
}

Status run_packs(const Invocation& invocation) {
  if (invocation.arguments.values.contains("check")) return check(invocation, invocation.value("check"));
  const Exporter exporter(Catalog::discover(invocation.config), invocation.config);
  const std::vector<Problem> problems = exporter.problems();
  // The list helps most when a pack is missing, so only a mistake in the options keeps it back.
  if (status_of(problems) != misused) {
    const std::vector<PackInfo> packs = exporter.packs();
    print(invocation.json() ? impl::json_text(impl::json_of(packs)) : text_of(packs));
  }
  return conclude(invocation, problems);
}

}  // namespace

Command packs_command() {
  return {{"packs",
           "List the plugins that are found",
           {{"check", "--check", "FILE", "Look for mistakes in one pack instead"}}},
          rule_options(),
          run_packs};
}

}  // namespace opweave::cli
