// The next steps for a refusal, and config rules that did nothing. An opset is advised only after the node has been
// lowered at it.
#include <algorithm>
#include <set>

#include "core/config_rules/config_rules.hpp"
#include "exporter/host/conversion.hpp"
#include "support/cancellation.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// The higher opsets in order, then the lower ones from the nearest down.
std::vector<int> other_opsets(const ExporterState& exporter, int opset) {
  std::vector<int> opsets = possible_opsets(exporter);
  std::erase(opsets, opset);
  std::ranges::sort(opsets, {}, [&](int other) { return std::pair(other < opset, std::abs(other - opset)); });
  return opsets;
}

void advise_opsets(const ExporterState& exporter, const Program& program, const Conversion& refused) {
  Lowered& lowered = *refused.lowered;
  std::map<const SourceNode*, std::size_t> waiting;
  for (const auto& [node, index] : lowered.refused) {
    if (lowered.problems[index].id != Diagnostic::unknown_operator) waiting.emplace(node, index);
  }
  const std::size_t curable = waiting.size();
  for (const int opset : other_opsets(exporter, refused.target->opset())) {
    if (waiting.empty()) return;
    std::set<const SourceNode*> still;
    try {
      const auto target = make_target(exporter, opset);
      const auto other =
          lower(program, exporter.registry.value(), *target, {.drop_unused_unknowns = !exporter.config.cut.empty()});
      for (const auto& [node, index] : other->refused) still.insert(node);
    } catch (const std::runtime_error&) {
      check_cancellation();
      continue;
    }
    const bool whole = still.empty() && curable == lowered.refused.size();
    std::erase_if(waiting, [&](const auto& entry) {
      if (still.contains(entry.first)) return false;
      lowered.problems[entry.second].next_steps.push_back(
          cat(whole ? "the model converts" : "this node converts", " at opset ", opset, ": try --opset ", opset));
      return true;
    });
  }
  for (const auto& [node, index] : waiting) lowered.problems[index].next_steps.emplace_back("no other opset takes it");
}

std::string rule_to_paste(const SourceNode& node, const Program& program) {
  std::vector<std::string> inputs;
  std::vector<std::string> attributes;
  for (const Argument& argument : node.arguments) {
    const bool tensor =
        argument.value.kind == OPW_SOURCE && program.values[id_of(argument.value)].type.kind != OPW_SIZE;
    if (tensor) inputs.emplace_back(argument.name);
    if (!tensor) attributes.push_back(cat(argument.name, ": $", argument.name));
  }
  return cat("map it to an ONNX node in a config file:\nrules:\n  - op: ", node.op,
             "\n    node: my.domain::MyOp\n    inputs: [", join(inputs, ", "), "]",
             attributes.empty() ? "" : cat("\n    attributes: {", join(attributes, ", "), "}"));
}

/// Why the config's rules for `op` did nothing, or "" if the program just has no such operator.
std::string why_unused(const std::string& op, const std::set<std::string_view>& in_program,
                       const ExporterState& exporter) {
  if (in_program.contains(op)) return "it fits none of the nodes; --detailed-report shows why";
  for (const std::string_view other : in_program) {
    if (without_overload(other) == without_overload(op)) return cat("the program has ", other, " instead");
  }
  std::vector<std::string> known(in_program.begin(), in_program.end());
  for (const auto& plugin : exporter.catalog.plugins) {
    for (const Entry& entry : plugin->entries) {
      if (entry.kind == OPW_ENTRY_OPERATOR) known.push_back(entry.name);
    }
  }
  if (std::ranges::count(known, op) > 0) return "";
  return "neither the program nor a pack has that operator" + suggestion(op, known);
}

}  // namespace

void warn_of_unused_rules(const ExporterState& exporter, const Program& program, Lowered& lowered) {
  std::set<std::string> unused;
  for (const Entry* rule : exporter.registry.value().all(OPW_ENTRY_RULE)) {
    if (rule->plugin->name == config_pack) unused.insert(rule->name);
  }
  for (const Entry* rule : lowered.used) {
    if (rule->plugin->name == config_pack) unused.erase(rule->name);
  }
  if (unused.empty()) return;
  std::set<std::string_view> in_program;
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) in_program.insert(node.op);
  }
  for (const std::string& op : unused) {
    const std::string why = why_unused(op, in_program, exporter);
    if (why.empty()) continue;
    lowered.problems.push_back({.id = Diagnostic::bad_config,
                                .severity = Severity::warning,
                                .message = cat("the config's rule for ", op, " is not used: ", why)});
  }
}

void advise(const ExporterState& exporter, const Program& program, Conversion& refused) {
  advise_opsets(exporter, program, refused);
  const Registry& registry = exporter.registry.value();
  for (const auto& [node, index] : refused.lowered->refused) {
    Problem& problem = refused.lowered->problems[index];
    for (const auto& plugin : registry.plugins()) {
      const auto is_its = [&](const Attempt& attempt) { return attempt.rule.pack == plugin->name; };
      if (!registry.is_on(*plugin) && std::ranges::any_of(problem.rules_tried, is_its)) {
        problem.next_steps.push_back(
            cat("the pack '", plugin->name, "' has a rule for it and is off: try --pack ", plugin->name));
      }
    }
    if (problem.id != Diagnostic::unknown_operator) continue;
    if (registry.namespace_variants(node->op) != nullptr) {  // one of PyTorch's own namespaces
      problem.next_steps.emplace_back(
          "save the program after run_decompositions(), which rewrites most operators as Core ATen ones");
    }
    problem.next_steps.push_back(rule_to_paste(*node, program));
  }
}

}  // namespace opweave::impl
