// Reading a clause, and refusing one that is misspelt and so would match nothing.
#include <algorithm>
#include <charconv>

#include "ir/legality/conformance.hpp"
#include "ir/legality/denial.hpp"
#include "ir/legality/schemas.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

[[noreturn]] void reject(const std::string& message) { throw ExportError(Diagnostic::bad_config, message); }

/// Takes "[2]" or ".shape[2]" off the key.
void split_index(Qualifier& condition) {
  std::string& key = condition.key;
  const std::size_t open = key.find('[');
  if (open == std::string::npos || !key.ends_with(']')) return;
  const std::optional<Span> span = parse_span(std::string_view(key).substr(open + 1, key.size() - open - 2));
  if (!span || span->first < 0 || span->first != span->last) reject(cat("'", key, "' needs an index from 0 up"));
  condition.index = static_cast<std::size_t>(span->first);
  key.resize(open);
  constexpr std::string_view shape = ".shape";
  condition.of_shape = key.ends_with(shape);
  if (condition.of_shape) key.resize(key.size() - shape.size());
}

Qualifier parse_condition(std::string_view word, std::string_view text) {
  const std::size_t equals = word.find('=');
  Qualifier condition;
  if (equals != std::string_view::npos && equals > 0) {
    condition.negated = word[equals - 1] == '!';
    condition.key = word.substr(0, equals - (condition.negated ? 1 : 0));
    for (const std::string_view value : split(word.substr(equals + 1), ",|")) condition.values.emplace_back(value);
  }
  if (condition.values.empty()) reject(cat("in '", text, "', '", word, "' is not KEY=VALUE or KEY!=VALUE"));
  split_index(condition);
  return condition;
}

std::string operator_named(std::string_view name) {
  constexpr std::string_view own_domain = "ai.onnx::";
  if (name.starts_with(own_domain) && !name.ends_with('*')) return std::string(name.substr(own_domain.size()));
  return std::string(name);
}

/// What a key can be, in any version of an operator.
struct Subject {
  bool dtype = false;
  bool whole = false;
  bool real = false;
  bool text = false;
  bool operand = false;
  bool several = false;  ///< it stands for more than one value, so that two conditions on it can both hold
};
using Subjects = std::map<std::string, Subject>;

void add_subjects(Subjects& subjects, const OperatorSchema& schema) {
  for (const auto* formals : {&schema.inputs, &schema.outputs}) {
    for (const Formal& formal : *formals) {
      Subject& variable = subjects[formal.type_variable];
      variable.dtype = true;
      variable.several |= formal.heterogeneous;
      Subject& operand = subjects[formal.name];
      operand.operand = operand.several = true;
    }
  }
  for (const FormalAttribute& attribute : schema.attributes) {
    using Kind = FormalAttribute::Kind;
    const auto is = [&](Kind one, Kind list) { return attribute.kind == one || attribute.kind == list; };
    Subject& subject = subjects[attribute.name];
    subject.whole |= is(Kind::integer, Kind::integers);
    subject.real |= is(Kind::real, Kind::reals);
    subject.text |= is(Kind::text, Kind::texts);
    subject.several |= attribute.kind != Kind::integer && attribute.kind != Kind::real && attribute.kind != Kind::text;
  }
}

void validate_value(const std::string& op, const Qualifier& condition, const Subject& subject,
                    const std::string& value) {
  const auto expect = [&](bool fine, std::string_view what, const std::string& hint = {}) {
    if (!fine) reject(cat(op, "'s ", condition.key, " takes ", what, ", not '", value, "'", hint));
  };
  const bool is_span = parse_span(value).has_value();
  if (subject.dtype) {
    expect(dtype_named(value).has_value(), "dtypes such as f32, i64 or bool");
  } else if (subject.operand && !condition.index) {
    expect(is_span || (subject.real && parse_real(value)) || dtype_named(value) || among(value, operand_states),
           cat("dtypes, whole numbers or one of: ", operand_states));
  } else if (subject.real) {
    expect(is_span || parse_real(value), "numbers");
  } else if (subject.whole || subject.operand) {
    expect(is_span, "numbers or ranges such as 9-12");
  } else if (subject.text) {
    const std::vector<std::string> choices = choices_of(op, condition.key);
    expect(choices.empty() || std::ranges::count(choices, value) > 0, cat("one of ", join(choices, ", ")),
           suggestion(value, choices));
  } else {
    reject(cat(op, "'s ", condition.key, " is a tensor or a graph, which a condition cannot test"));
  }
}

bool overlap(const std::vector<std::string>& values, const std::vector<std::string>& others) {
  return std::ranges::any_of(values, [&](const std::string& value) {
    return std::ranges::any_of(others, [&](const std::string& other) {
      const std::optional<Span> a = parse_span(value);
      const std::optional<Span> b = parse_span(other);
      return a && b ? a->first <= b->last && b->first <= a->last : value == other;
    });
  });
}

void validate_condition(const Clause& clause, const Qualifier& condition, const Subject& subject) {
  const std::string& key = condition.key;
  const bool has_elements = subject.operand || (subject.several && !subject.dtype && key != "rank");
  if (condition.index && !(condition.of_shape ? subject.operand : has_elements)) {
    reject(cat(clause.op, "'s ", key, " has no ", condition.of_shape ? "shape" : "elements"));
  }
  for (const std::string& value : condition.values) validate_value(clause.op, condition, subject, value);
  if (condition.negated) return;
  if (key == "opset" && !overlap(condition.values, {cat(lowest_opset, "-")}))
    reject(cat("none of the opsets ", join(condition.values, ","), " is ", lowest_opset, " or higher"));
  if (key == "rank" && !overlap(condition.values, {"0-"})) reject("no rank is below 0");
  for (const Qualifier& other : clause.conditions) {
    if (subject.several || other.key != key || other.negated || overlap(condition.values, other.values)) continue;
    reject(cat("no ", clause.op, " has both values of ", key, "; for either, write ", key, "=",
               join(condition.values, ","), ",", join(other.values, ",")));
  }
}

/// Returns whether it is an operator of another domain, whose pack may be absent.
bool validate_operator(const std::string& op) {
  const std::size_t colons = op.find("::");
  if (colons == std::string::npos) {
    if (op != "*" && Versions(op).empty()) {
      reject(cat("ONNX has no operator '", op, "'", suggestion(op, operator_names())));
    }
    return false;
  }
  const std::string name = op.substr(colons + 2);
  if (colons == 0 || op.starts_with("onnx::")) {
    reject(cat("'", op, "' is not in a domain of ONNX; write ONNX's own operators without one, as in '", name, "'"));
  }
  if (name.empty() || (name != "*" && name.find_first_of(":*") != std::string::npos)) {
    reject(cat("'", op, "' is neither DOMAIN::OPERATOR nor DOMAIN::*"));
  }
  return name != "*";
}

}  // namespace

std::optional<Span> parse_span(std::string_view text) {
  const char* const end = text.data() + text.size();
  Span span{0, unbounded};
  const auto first = std::from_chars(text.data(), text.data() + text.size(), span.first);
  if (first.ec != std::errc()) return std::nullopt;
  if (first.ptr == end) return Span{span.first, span.first};
  if (*first.ptr != '-') return std::nullopt;
  if (first.ptr + 1 == end) return span;
  const auto last = std::from_chars(first.ptr + 1, end, span.last);
  if (last.ec != std::errc() || last.ptr != end || span.last < span.first) return std::nullopt;
  return span;
}

std::optional<float> parse_real(std::string_view text) { return parsed_number<float>(text); }

std::vector<Clause> parse_clauses(std::string_view text) {
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte > '~'; })) {
    const bool is_space = text.find("\u00a0") != std::string_view::npos;
    reject(cat("'", text, "' holds ", is_space ? "a no-break space" : "a character outside ASCII", "; type it again"));
  }
  std::vector<Clause> clauses;
  std::vector<Qualifier> conditions;
  bool in_operators = true;
  for (const std::string_view word : split(text, " \t\r\n")) {
    if (in_operators) {
      for (const std::string_view name : split(word, ",|")) clauses.push_back({.op = operator_named(name)});
      in_operators = word.ends_with(',');
    } else {
      conditions.push_back(parse_condition(word, text));
    }
  }
  if (clauses.empty()) reject(cat("'", text, "' names no operator"));
  for (Clause& clause : clauses) clause.conditions = conditions;
  return clauses;
}

void validate(const Clause& clause, const OperatorSchema* declared) {
  const bool is_unknown = validate_operator(clause.op) && declared == nullptr;
  if (clause.conditions.empty()) return;

  Subjects subjects{{"opset", {.whole = true}},
                    {"rank", {.whole = true, .several = true}},
                    {"dtype", {.dtype = true, .several = true}}};
  if (declared != nullptr) add_subjects(subjects, *declared);
  Versions versions(clause.op);
  for (int opset = lowest_opset; opset <= newest_known_opset(); ++opset) {
    if (const OperatorSchema* schema = versions.at(opset)) add_subjects(subjects, *schema);
  }
  for (const Qualifier& condition : clause.conditions) {
    if (const auto subject = subjects.find(condition.key); subject != subjects.end()) {
      validate_condition(clause, condition, subject->second);
    } else if (!is_unknown) {
      std::vector<std::string> keys;
      for (const auto& entry : subjects) keys.push_back(entry.first);
      reject(cat(clause.op, " has no attribute, input, output or type variable '", condition.key, "'",
                 suggestion(condition.key, keys)));
    }
  }
}

}  // namespace opweave::impl
