// The fields of a report, for the bridge.
#pragma once

#include <opweave/detail/bridge.hpp>
#include <opweave/report.hpp>

namespace opweave::detail {

template <class Visit>
void each_field(Is<RuleInfo> auto& rule, Visit&& visit) {
  visit("op", rule.op);
  visit("pack", rule.pack);
  visit("since", rule.since);
  visit("built_in", rule.built_in);
  visit("kind", rule.kind);
  visit("source", rule.source);
}

template <class Visit>
void each_field(Is<Attempt> auto& attempt, Visit&& visit) {
  visit("rule", attempt.rule);
  visit("why", attempt.why);
  visit("detail", attempt.detail);
}

template <class Visit>
void each_field(Is<Location> auto& location, Visit&& visit) {
  visit("node", location.node);
  visit("module_path", location.module_path);
  visit("file", location.file);
  visit("line", location.line);
  visit("code", location.code);
}

template <class Visit>
void each_field(Is<Problem> auto& problem, Visit&& visit) {
  visit("id", problem.id);
  visit("severity", problem.severity);
  visit("message", problem.message);
  visit("op", problem.op);
  visit("arguments", problem.arguments);
  visit("location", problem.location);
  visit("rules_tried", problem.rules_tried);
  visit("next_steps", problem.next_steps);
}

template <class Visit>
void each_field(Is<Port> auto& port, Visit&& visit) {
  visit("name", port.name);
  visit("dtype", port.dtype);
  visit("shape", port.shape);
}

template <class Visit>
void each_field(Is<OperatorCount> auto& count, Visit&& visit) {
  visit("op", count.op);
  visit("pack", count.pack);
  visit("count", count.count);
}

template <class Visit>
void each_field(Is<Dispatch> auto& dispatch, Visit&& visit) {
  visit("op", dispatch.op);
  visit("arguments", dispatch.arguments);
  visit("location", dispatch.location);
  visit("rule", dispatch.rule);
  visit("rules_tried", dispatch.rules_tried);
  visit("became", dispatch.became);
}

template <class Visit>
void each_field(Is<Comparison> auto& comparison, Visit&& visit) {
  visit("name", comparison.name);
  visit("type", comparison.type);
  visit("compared", comparison.compared);
  visit("matches", comparison.matches);
  visit("largest_error", comparison.largest_error);
  visit("detail", comparison.detail);
  visit("cosine", comparison.cosine);
}

template <class Visit>
void each_field(Is<Metric> auto& metric, Visit&& visit) {
  visit("name", metric.name);
  visit("subject", metric.subject);
  visit("value", metric.value);
}

template <class Visit>
void each_field(Is<Report> auto& report, Visit&& visit) {
  visit("model", report.model);
  visit("opset", report.opset);
  visit("ir_version", report.ir_version);
  visit("problems", report.problems);
  visit("inputs", report.inputs);
  visit("outputs", report.outputs);
  visit("operators", report.operators);
  visit("dispatches", report.dispatches);
  visit("comparisons", report.comparisons);
  visit("conditions", report.conditions);
  visit("profile", report.profile);
  visit("bytes", report.bytes);
  visit("metrics", report.metrics);
}

}  // namespace opweave::detail
