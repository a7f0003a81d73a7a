// opweave explain
#include <algorithm>

#include "command.hpp"
#include "support/escape.hpp"
#include "support/json.hpp"
#include "support/text.hpp"

namespace opweave::cli {
namespace {

using impl::cat;
using impl::Json;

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
std::vector<OperatorInfo> overloads_of(const std::string& name, std::vector<OperatorInfo> operators) {
  std::erase_if(operators, [&](const OperatorInfo& op) {
    return op.name != name && op.name + ".default" != name && !op.name.starts_with(name + '.');
  });
  return operators;
}

Json json_of_choice(const OperatorInfo& op) {
  return Json::object({{"name", op.name},
                       {"schema", op.schema},
                       {"pack", op.pack},
                       {"rules", impl::json_of(op.rules)},
                       {"excluded", impl::json_of(op.excluded)}});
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

Status run_explain(const Invocation& invocation) {
  const Exporter exporter(Catalog::discover(invocation.config), invocation.config);
  if (const Status status = conclude(invocation, exporter.problems()); status != done) return status;
  const std::vector<OperatorInfo> operators = exporter.operators();
  const std::string name = qualified(invocation.value("op"), operators);
  const std::vector<OperatorInfo> overloads = overloads_of(name, operators);
  if (overloads.empty()) return conclude(invocation, {unknown(name, operators)});

  std::vector<std::string> paragraphs;
  paragraphs.reserve(overloads.size());
  for (const OperatorInfo& op : overloads) paragraphs.push_back(text_of(op));
  print(invocation.json() ? impl::json_text(impl::json_array(overloads, json_of_choice))
                          : impl::join(paragraphs, "\n"));
  return done;
}

}  // namespace

Command explain_command() {
  return {{"explain",
           "Show which rule wins for an operator, and why each other one does not",
           {{"op", "OP", "", "An operator, such as aten::softmax or aten::add.Tensor"}}},
          rule_options(),
          run_explain};
}

}  // namespace opweave::cli
