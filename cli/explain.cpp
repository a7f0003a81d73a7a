// opweave explain
#include <algorithm>

#include "command.hpp"
#include "support/escape.hpp"
#include "support/json.hpp"
#include "support/location.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;

/// "aten::add.Tensor" for that, "torch.ops.aten.add.Tensor", "aten.add.Tensor" or "add.Tensor".
std::string qualified(std::string name, const std::vector<OperatorInfo>& operators) {
  constexpr std::string_view python_prefix = "torch.ops.";
  const bool from_python = name.starts_with(python_prefix);
  if (from_python) name.erase(0, python_prefix.size());
  if (name.find("::") != std::string::npos) return name;
  const std::size_t dot = name.find('.');
  const std::string space = name.substr(0, dot) + "::";
  const auto in_space = [&](const OperatorInfo& op) { return op.name.starts_with(space); };
  if (dot != std::string::npos && (from_python || std::ranges::any_of(operators, in_space))) {
    return space + name.substr(dot + 1);
  }
  return "aten::" + name;
}

/// A name without an overload stands for all of them.
bool is_named(const std::string& op, const std::string& name) {
  return op == name || op + ".default" == name || op.starts_with(name + '.');
}

std::vector<OperatorInfo> overloads_of(const std::string& name, std::vector<OperatorInfo> operators) {
  std::erase_if(operators, [&](const OperatorInfo& op) { return !is_named(op.name, name); });
  return operators;
}

std::string text_of(const OperatorInfo& op) {
  std::string out = cat(impl::printable(op.schema), "\n  declared by ", impl::printable(op.pack), '\n');
  if (op.rules.empty()) out += "  no rule can run\n";
  for (const RuleInfo& rule : op.rules) {
    out += &rule == op.rules.data() ? cat("  wins:  ", to_text(rule), '\n')
                                    : cat("  next:  ", to_text(rule), " runs only if those above decline\n");
  }
  for (const Attempt& attempt : op.excluded) out += cat("  rejected: ", to_text(attempt), '\n');
  return out;
}

Problem unknown(const std::string& name, const std::vector<OperatorInfo>& operators) {
  std::vector<std::string> names;
  const bool with_overload = name.find('.') != std::string::npos;
  names.reserve(operators.size());
  for (const OperatorInfo& op : operators) {
    names.push_back(with_overload ? op.name : op.name.substr(0, op.name.find('.')));
  }
  return {
      .id = Diagnostic::unknown_operator,
      .message = cat("no pack declares ", name, impl::suggestion(name, names)),
      .next_steps = {"`opweave ops` lists the operators; an in-place or out= form uses its functional form's rules"}};
}

std::string text_of(const Dispatch& dispatch) {
  const auto written_at = [](const RuleInfo& rule) {
    return rule.source.empty() ? "" : cat("      written at ", impl::printable(rule.source), '\n');
  };
  std::string out = cat(impl::printable(cat(dispatch.op, '(', dispatch.arguments, ')')), "\n  --> ",
                        impl::printable(impl::describe(dispatch.location)), '\n');
  out += dispatch.rule.pack.empty() ? "  no rule takes it\n"
                                    : cat("  used:     ", to_text(dispatch.rule), '\n', written_at(dispatch.rule));
  if (!dispatch.became.empty()) out += cat("  became:   ", impl::printable(impl::join(dispatch.became, ", ")), '\n');
  for (const Attempt& attempt : dispatch.rules_tried)
    out += cat("  not used: ", to_text(attempt), '\n', written_at(attempt.rule));
  return out;
}

/// `typed` may also be an ONNX operator, which selects the nodes that became it or whose rewrite starts at it.
Status explain_nodes(const Invocation& invocation, const Exporter& exporter, const std::string& name,
                     const std::string& typed) {
  Report report = exporter.explain(invocation.value("model"));
  if (report.dispatches.empty() && !report.ok()) return conclude(invocation, report.problems);
  std::erase_if(report.dispatches, [&](const Dispatch& dispatch) {
    const auto is_meant = [&](const std::string& op) { return is_named(op, name) || op == typed; };
    return !is_meant(dispatch.op) && !is_meant(dispatch.rule.op) && std::ranges::none_of(dispatch.became, is_meant) &&
           std::ranges::none_of(dispatch.rules_tried,
                                [&](const Attempt& attempt) { return is_meant(attempt.rule.op); });
  });
  if (report.dispatches.empty()) {
    return conclude(invocation, {{.id = Diagnostic::unknown_operator,
                                  .message = cat("no node that the model needs is ", name, ", or becomes ", typed),
                                  .next_steps = {"`opweave inspect` lists a model's operators; an in-place operator "
                                                 "goes by its functional form's name"}}});
  }
  std::vector<std::string> paragraphs;
  paragraphs.reserve(report.dispatches.size());
  for (const Dispatch& dispatch : report.dispatches) paragraphs.push_back(text_of(dispatch));
  print(invocation.json() ? impl::json_text(impl::json_of(report.dispatches)) : impl::join(paragraphs, "\n"));
  return done;
}

Status run_explain(const Invocation& invocation) {
  const Exporter exporter(Catalog::discover(invocation.config), invocation.config);
  if (const Status status = conclude(invocation, exporter.problems()); status != done) return status;
  const std::vector<OperatorInfo> operators = exporter.operators();
  const std::string name = qualified(invocation.value("op"), operators);
  if (invocation.arguments.values.contains("model"))
    return explain_nodes(invocation, exporter, name, invocation.value("op"));
  const std::vector<OperatorInfo> overloads = overloads_of(name, operators);
  if (overloads.empty()) return conclude(invocation, {unknown(name, operators)});

  std::vector<std::string> paragraphs;
  paragraphs.reserve(overloads.size());
  for (const OperatorInfo& op : overloads) paragraphs.push_back(text_of(op));
  print(invocation.json() ? impl::json_text(impl::json_of(overloads)) : impl::join(paragraphs, "\n"));
  return done;
}

}  // namespace

Command explain_command() {
  return {{"explain",
           "Show which rule wins for an operator, and why each other one does not",
           {{"op", "OP", "", "An operator, such as aten::softmax or aten::add.Tensor"},
            {"model", "[MODEL]", "", "A saved program, to see that for each of its nodes with this operator"}}},
          model_options(),
          run_explain};
}

}  // namespace opweave::cli
