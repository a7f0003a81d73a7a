// opweave packs
#include "command.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;
using impl::Json;

Json json_of_pack(const PackInfo& pack) {
  const bool covers = pack.first_opset > 0;
  return impl::without_nulls(Json::object({{"name", pack.name},
                                           {"kind", pack.kind},
                                           {"first_opset", covers ? Json(pack.first_opset) : Json()},
                                           {"last_opset", covers ? Json(pack.last_opset) : Json()},
                                           {"rules", pack.rules},
                                           {"built_in", pack.built_in},
                                           {"on", pack.on},
                                           {"path", pack.path.string()}}));
}

std::string text_of(const std::vector<PackInfo>& packs) {
  std::vector<std::vector<std::string>> rows{{"PACK", "KIND", "COVERS", "RULES", "STATE", "PATH"}};
  for (const PackInfo& pack : packs) {
    std::string covers = pack.first_opset > 0 ? cat(pack.first_opset) : "-";
    if (pack.last_opset > pack.first_opset) covers += cat('-', pack.last_opset);
    rows.push_back({pack.name, pack.kind, covers, cat(pack.rules), pack.on ? "on" : "off", pack.path.string()});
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
    print(invocation.json() ? impl::json_text(impl::json_array(packs, json_of_pack)) : text_of(packs));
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
