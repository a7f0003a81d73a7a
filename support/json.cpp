#include "support/json.hpp"

#include <opweave/render.hpp>

namespace opweave::impl {

std::string json_text(const Json& value) { return value.dump(2, ' ', true, Json::error_handler_t::replace) + '\n'; }

Json without_nulls(Json object) {
  for (auto member = object.begin(); member != object.end();)
    member = member->is_null() ? object.erase(member) : std::next(member);
  return object;
}

Json json_of(const RuleInfo& rule) {
  return Json::object({{"op", rule.op}, {"pack", rule.pack}, {"since", rule.since}, {"built_in", rule.built_in}});
}

Json json_of(const Attempt& attempt) {
  return Json::object({{"rule", json_of(attempt.rule)},
                       {"kind", attempt.rule.kind},
                       {"source", attempt.rule.source},
                       {"why", name_of(attempt.why)},
                       {"detail", attempt.detail}});
}

Json json_of(const Location& location) {
  return Json::object({{"node", location.node},
                       {"module_path", location.module_path},
                       {"file", location.file},
                       {"line", location.line},
                       {"code", location.code}});
}

Json json_of(const Problem& problem) {
  return Json::object({{"id", code_of(problem.id)},
                       {"name", name_of(problem.id)},
                       {"severity", name_of(problem.severity)},
                       {"message", problem.message},
                       {"op", problem.op},
                       {"arguments", problem.arguments},
                       {"location", json_of(problem.location)},
                       {"rules_tried", json_of(problem.rules_tried)},
                       {"next_steps", problem.next_steps}});
}

Json json_of(const Port& port) {
  return Json::object({{"name", port.name}, {"dtype", port.dtype}, {"shape", port.shape}});
}

Json json_of(const OperatorCount& count) {
  return Json::object({{"op", count.op}, {"pack", count.pack}, {"count", count.count}});
}

Json json_of(const Dispatch& dispatch) {
  return Json::object({{"op", dispatch.op},
                       {"arguments", dispatch.arguments},
                       {"location", json_of(dispatch.location)},
                       {"rule", json_of(dispatch.rule)},
                       {"source", dispatch.rule.source},
                       {"rules_tried", json_of(dispatch.rules_tried)},
                       {"became", dispatch.became}});
}

Json json_of(const Comparison& comparison) {
  return Json::object({{"name", comparison.name},
                       {"type", comparison.type},
                       {"compared", comparison.compared},
                       {"matches", comparison.matches},
                       {"largest_error", comparison.largest_error},
                       {"cosine", comparison.cosine},
                       {"detail", comparison.detail}});
}

Json json_of(const Metric& metric) {
  return Json::object({{"name", metric.name}, {"subject", metric.subject}, {"value", metric.value}});
}

Json json_of(const PackInfo& pack) {
  const bool covers = pack.first_opset > 0;
  return without_nulls(Json::object({{"name", pack.name},
                                     {"version", pack.version},
                                     {"kind", pack.kind},
                                     {"first_opset", covers ? Json(pack.first_opset) : Json()},
                                     {"last_opset", covers ? Json(pack.last_opset) : Json()},
                                     {"rules", pack.rules},
                                     {"built_in", pack.built_in},
                                     {"on", pack.on},
                                     {"hidden", pack.hidden},
                                     {"path", pack.path.string()}}));
}

Json json_of(const OperatorInfo& op) {
  return Json::object({{"name", op.name},
                       {"schema", op.schema},
                       {"pack", op.pack},
                       {"rules", json_of(op.rules)},
                       {"excluded", json_of(op.excluded)}});
}

Json json_of(const Inspection& inspection) {
  Json convertible = Json::array();
  Json blocked = Json::array();
  for (const auto& [opset, blockers] : inspection.opsets) {
    if (blockers.empty()) {
      convertible.push_back(opset);
    } else {
      blocked.push_back(Json::object({{"opset", opset}, {"problems", json_of(blockers)}}));
    }
  }
  return Json::object({{"model", inspection.model},
                       {"inputs", json_of(inspection.inputs)},
                       {"outputs", json_of(inspection.outputs)},
                       {"operators", json_of(inspection.operators)},
                       {"opsets", convertible},
                       {"blocked", blocked},
                       {"problems", json_of(inspection.problems)}});
}

Json json_of(const Report& report) {
  return Json::object({{"ok", report.ok()},
                       {"model", report.model},
                       {"opset", report.opset},
                       {"ir_version", report.ir_version},
                       {"profile", report.profile},
                       {"bytes", report.bytes},
                       {"conditions", report.conditions},
                       {"metrics", json_of(report.metrics)},
                       {"inputs", json_of(report.inputs)},
                       {"outputs", json_of(report.outputs)},
                       {"operators", json_of(report.operators)},
                       {"problems", json_of(report.problems)},
                       {"dispatches", json_of(report.dispatches)},
                       {"comparisons", json_of(report.comparisons)}});
}

}  // namespace opweave::impl
