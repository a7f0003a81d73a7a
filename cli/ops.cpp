// opweave ops
#include "command.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::Json;

Json json_of_supported(const OperatorInfo& op) {
  return Json::object(
      {{"name", op.name}, {"schema", op.schema}, {"pack", op.pack}, {"rules", impl::json_of(op.rules)}});
}

std::string text_of(const std::vector<OperatorInfo>& operators) {
  std::vector<std::vector<std::string>> rows{{"OPERATOR", "PACK", "SINCE"}};
  for (const OperatorInfo& op : operators) rows.push_back({op.name, op.rules[0].pack, impl::cat(op.rules[0].since)});
  return table_of(rows);
}

Status run_ops(const Invocation& invocation) {
  const Exporter exporter(Catalog::discover(invocation.config), invocation.config);
  if (const Status status = conclude(invocation, exporter.problems()); status != done) return status;
  std::vector<OperatorInfo> operators = exporter.operators();
  std::erase_if(operators, [](const OperatorInfo& op) { return op.rules.empty(); });
  print(invocation.json() ? impl::json_text(impl::json_array(operators, json_of_supported)) : text_of(operators));
  return done;
}

}  // namespace

Command ops_command() {
  return {{"ops", "List the PyTorch operators that have a rule at an opset", {}}, rule_options(), run_ops};
}

}  // namespace opweave::cli
