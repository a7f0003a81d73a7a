// opweave inspect
#include <algorithm>
#include <map>
#include <opweave/inspection.hpp>
#include <set>

#include "command.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;
using Rows = std::vector<std::vector<std::string>>;

std::set<int> convertible(const Inspection& inspection) {
  std::set<int> opsets;
  for (const OpsetOutcome& outcome : inspection.opsets) {
    if (outcome.blockers.empty()) opsets.insert(outcome.opset);
  }
  return opsets;
}

/// "9, 11-26".
std::string ranges_of(const std::set<int>& opsets) {
  std::vector<std::string> ranges;
  for (const int first : opsets) {
    if (opsets.contains(first - 1)) continue;
    int last = first;
    while (opsets.contains(last + 1)) ++last;
    ranges.push_back(last > first ? cat(first, '-', last) : cat(first));
  }
  return impl::join(ranges, ", ");
}

std::string ports_table(const std::string& title, const std::vector<Port>& ports) {
  Rows rows{{title, "TYPE"}};
  for (const Port& port : ports) rows.push_back({port.name, cat(port.dtype, '[', impl::join(port.shape, ", "), ']')});
  return table_of(rows);
}

std::string operators_table(std::vector<OperatorCount> operators) {
  std::ranges::stable_sort(operators, std::greater<>(), &OperatorCount::count);
  Rows rows{{"OPERATOR", "COUNT"}};
  for (const OperatorCount& op : operators) rows.push_back({op.op, cat(op.count)});
  return table_of(rows);
}

/// What the first rule that could run had to say, as the message only names the operator.
std::string reason_of(const Problem& problem) {
  const auto ran = std::ranges::find_if(problem.rules_tried, [](const Attempt& a) { return a.why != Loss::opset; });
  if (ran != problem.rules_tried.end()) return ran->detail;
  return problem.rules_tried.empty() ? problem.message : problem.rules_tried.back().detail;
}

std::string blockers_table(const Inspection& inspection) {
  std::map<std::pair<std::string, std::string>, std::set<int>> opsets_by_cause;
  for (const auto& [opset, blockers] : inspection.opsets) {
    for (const Problem& problem : blockers) opsets_by_cause[{problem.op, reason_of(problem)}].insert(opset);
  }
  Rows rows{{"NOT AT", "OPERATOR", "REASON"}};
  for (const auto& [cause, opsets] : opsets_by_cause) {
    rows.push_back({ranges_of(opsets), cause.first.empty() ? "-" : cause.first, cause.second});
  }
  return opsets_by_cause.empty() ? "" : '\n' + table_of(rows);
}

std::string text_of(const Inspection& inspection) {
  const std::set<int> opsets = convertible(inspection);
  const std::string where =
      opsets.empty() ? "no opset" : cat(opsets.size() > 1 ? "opsets " : "opset ", ranges_of(opsets));
  return cat(ports_table("INPUT", inspection.inputs), '\n', ports_table("OUTPUT", inspection.outputs), '\n',
             operators_table(inspection.operators), "\nConverts at ", where, ".\n", blockers_table(inspection));
}

Status run_inspect(const Invocation& invocation) {
  const Exporter exporter(Catalog::discover(invocation.config), invocation.config);
  const Inspection inspection = exporter.inspect(invocation.value("model"));
  const Status status = conclude(invocation, inspection.problems);
  if (invocation.json()) {
    print(impl::json_text(impl::json_of(inspection)));
  } else if (status == done) {
    print(text_of(inspection));
  }
  return status;
}

}  // namespace

Command inspect_command() {
  return {{"inspect",
           "Show a program's inputs, outputs and operators, and the opsets at which it converts",
           {{"model", "MODEL", "", "A file from torch.export.save or torch.jit.save"}}},
          model_options(),
          run_inspect};
}

}  // namespace opweave::cli
