// opweave ops
#include "command.hpp"
#include "report/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using core::Json;

Json json_of_supported(const OperatorInfo& op) {
  return Json::object(
      {{"name", op.name}, {"schema", op.schema}, {"pack", op.pack}, {"rules", core::json_of(op.rules)}});
}

std::string text_of(const std::vector<OperatorInfo>& operators) {
  std::vector<std::vector<std::string>> rows{{"OPERATOR", "PACK", "SINCE"}};
  for (const OperatorInfo& op : operators) rows.push_back({op.name, op.rules[0].pack, core::cat(op.rules[0].since)});
  return table_of(rows);
}

Status run(const Invocation& invocation) {
  const Exporter exporter(Catalog::discover(invocation.config), invocation.config);
  if (const Status status = conclude(invocation, exporter.problems()); status != done) return status;
  std::vector<OperatorInfo> operators = exporter.operators();
  std::erase_if(operators, [](const OperatorInfo& op) { return op.rules.empty(); });
  print(invocation.json() ? Json::array(operators, json_of_supported).document() : text_of(operators));
  return done;
}

}  // namespace

Command ops_command() {
  return {{"ops", "List the PyTorch operators that have a rule at an opset", {}}, rule_options(), run};
}

}  // namespace opweave::cli
