// A report in SARIF 2.1.0, which editors and code review tools read.
#include <opweave/opweave.hpp>
#include <opweave/render.hpp>

#include "exporter/report/diagnostics.hpp"
#include "exporter/report/files.hpp"
#include "support/escape.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// The one kind of result that is no problem.
constexpr DiagnosticFacts lowered{.id = "OW201",
                                  .name = "lowered",
                                  .cause = "How one node was lowered.",
                                  .remedy = "Nothing: it is recorded for --detailed-report."};

Json message_of(std::string_view text) { return Json::object({{"text", text}}); }
Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json rule_of(const DiagnosticFacts& facts) {
  return Json::object({{"id", facts.id},
                       {"name", facts.name},
                       {"shortDescription", message_of(facts.cause)},
                       {"help", message_of(facts.remedy)}});
}

Json artifact_of(const std::string& path) { return Json::object({{"uri", uri_of(path)}}); }

/// A place with no Python file points at the saved program.
Json locations_of(const Location& location, const Report& report) {
  const std::string& file = location.file.empty() ? report.model : location.file;
  const Json snippet = location.code.empty() ? Json() : message_of(location.code);
  const bool has_line = !location.file.empty() && location.line > 0;
  const Json region =
      has_line ? without_nulls(Json::object({{"startLine", location.line}, {"snippet", snippet}})) : Json();
  const Json physical = without_nulls(Json::object({{"artifactLocation", artifact_of(file)}, {"region", region}}));
  const Json logical = without_nulls(Json::object({{"name", unless_empty(location.node)},
                                                   {"fullyQualifiedName", unless_empty(location.module_path)},
                                                   {"kind", "module"}}));
  const bool has_logical = !location.node.empty() || !location.module_path.empty();
  return Json::array(
      {without_nulls(Json::object({{"physicalLocation", file.empty() ? Json() : physical},
                                   {"logicalLocations", has_logical ? Json::array({logical}) : Json()}}))});
}

Json result_of(const Problem& problem, const Report& report) {
  std::vector<std::string> lines{printable(headline(problem))};
  if (!problem.arguments.empty()) lines.push_back("arguments: " + printable(problem.arguments));
  for (const Attempt& attempt : problem.rules_tried) lines.push_back("tried: " + to_text(attempt));
  for (const std::string& step : problem.next_steps) lines.push_back("help: " + step);
  const DiagnosticFacts& facts = facts_of(problem.id);
  return Json::object({{"ruleId", facts.id},
                       {"ruleIndex", &facts - all_diagnostics().data()},
                       {"level", name_of(problem.severity)},
                       {"message", message_of(join(lines, "\n"))},
                       {"locations", locations_of(problem.location, report)},
                       {"properties", Json::object({{"op", problem.op},
                                                    {"arguments", problem.arguments},
                                                    {"rules_tried", json_of(problem.rules_tried)},
                                                    {"next_steps", problem.next_steps}})}});
}

Json result_of(const Dispatch& dispatch, const Report& report) {
  const std::string became = dispatch.became.empty() ? "no node" : join(dispatch.became, ", ");
  return Json::object({{"ruleId", lowered.id},
                       {"ruleIndex", all_diagnostics().size()},
                       {"kind", "informational"},
                       {"level", "none"},
                       {"message", message_of(cat(to_text(dispatch.rule), " became ", printable(became)))},
                       {"locations", locations_of(dispatch.location, report)},
                       {"properties", Json::object({{"op", dispatch.op},
                                                    {"arguments", dispatch.arguments},
                                                    {"rule", json_of(dispatch.rule)},
                                                    {"rules_tried", json_of(dispatch.rules_tried)},
                                                    {"became", dispatch.became}})}});
}

}  // namespace

std::string to_sarif(const Report& report, bool with_dispatches) {
  std::vector<Json> rules;
  for (const DiagnosticFacts& facts : all_diagnostics()) rules.push_back(rule_of(facts));
  rules.push_back(rule_of(lowered));

  std::vector<Json> results;
  for (const Problem& problem : report.problems) results.push_back(result_of(problem, report));
  if (with_dispatches) {
    for (const Dispatch& dispatch : report.dispatches) results.push_back(result_of(dispatch, report));
  }

  const Json driver = Json::object({{"name", "opweave"}, {"version", version()}, {"rules", Json(rules)}});
  Json properties = json_of(report);
  for (const char* told_elsewhere : {"ok", "problems", "dispatches"}) properties.erase(told_elsewhere);
  const Json run = Json::object({{"tool", Json::object({{"driver", driver}})},
                                 {"invocations", Json::array({Json::object({{"executionSuccessful", report.ok()}})})},
                                 {"results", Json(results)},
                                 {"properties", properties}});
  constexpr std::string_view schema =
      "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
  return json_text(Json::object({{"$schema", schema}, {"version", "2.1.0"}, {"runs", Json::array({run})}}));
}

}  // namespace opweave::impl
