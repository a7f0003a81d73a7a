#include "target/denial.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <utility>

#include "support/text.hpp"
#include "target/conformance.hpp"
#include "target/schemas.hpp"

namespace opweave::core {
namespace {

/// If a condition holds, the words that say so.
using Finding = std::optional<std::string>;

constexpr std::string_view operand_states = "absent computed constant negative scalar small";

[[noreturn]] void reject(const std::string& message) { throw Stop(Diagnostic::bad_config, message); }

template <class Test>
bool holds(const Condition& condition, Test&& is_value) {
  return std::ranges::any_of(condition.values, is_value) != condition.negated;
}

bool holds_for(const Condition& condition, std::int64_t number) {
  return holds(condition, [&](const std::string& value) {
    const std::optional<Span> span = parse_span(value);
    return span && number >= span->first && number <= span->last;
  });
}

bool holds_for(const Condition& condition, std::string_view text) {
  return holds(condition, [&](const std::string& value) { return value == text; });
}

bool holds_for(const Condition& condition, float number) {
  return holds(condition, [&](const std::string& value) { return std::strtof(value.c_str(), nullptr) == number; });
}

/// A condition holds for a list if it does for some element.
template <class T>
Finding find_in(const Condition& condition, const AttributeValue& attribute) {
  std::span<const T> elements;
  if (const auto* one = std::get_if<T>(&attribute)) elements = {one, 1};
  if (const auto* many = std::get_if<std::vector<T>>(&attribute)) elements = *many;
  for (const T& element : elements) {
    if (!holds_for(condition, element)) continue;
    if constexpr (std::same_as<T, float>) {
      return cat(" with this ", condition.key);
    } else {
      return cat(" with ", condition.key, "=", element);
    }
  }
  return std::nullopt;
}

Finding find_in_attribute(const Condition& condition, const Node& node, const FormalAttribute& formal) {
  const auto given = std::ranges::find(node.attributes, condition.key, &Attribute::name);
  if (given == node.attributes.end() && !formal.fallback) return std::nullopt;
  const AttributeValue& value = given != node.attributes.end() ? given->value : *formal.fallback;
  if (Finding finding = find_in<std::int64_t>(condition, value)) return finding;
  if (Finding finding = find_in<std::string>(condition, value)) return finding;
  return find_in<float>(condition, value);
}

/// Whether the elements are sizes, or constants that fit in 32 bits.
bool is_small(const Value& value) {
  const std::optional<Dims> elements = sizes_in(&value);
  return elements && std::ranges::all_of(*elements, [](Sym element) {
           return !element.known() || std::in_range<std::int32_t>(element.value());
         });
}

bool is_in_state(const Value* value, std::string_view state) {
  if (value == nullptr) return state == "absent";
  if (state == "constant") return value->is_constant();
  if (state == "computed") return !value->is_constant();
  if (state == "negative") return holds_negative(value);
  if (state == "scalar") return value->rank() == 0;
  if (state == "small") return is_small(*value);
  return state == name_of(value->type.dtype);
}

Finding find_in_operand(const Condition& condition, const Value* value) {
  if (!holds(condition, [&](const std::string& state) { return is_in_state(value, state); })) return std::nullopt;
  return cat(" whose ", condition.key, condition.negated ? " is not " : " is ", join(condition.values, " or "));
}

/// `condition` is about `dtype`, `rank` or a type variable.
Finding find_in_type(const Condition& condition, const Value* value, const Formal* formal) {
  if (value == nullptr) return std::nullopt;
  if (condition.key == "rank") {
    return value->rank() >= 0 && holds_for(condition, value->rank()) ? Finding(cat(" of rank ", value->rank()))
                                                                     : std::nullopt;
  }
  const DType dtype = value->type.dtype;
  const bool is_meant = condition.key == "dtype" || (formal != nullptr && condition.key == formal->type_variable);
  if (dtype == undefined || !is_meant) return std::nullopt;
  return holds_for(condition, name_of(dtype)) ? Finding(cat(" for ", dtype)) : std::nullopt;
}

bool has_type_variable(const OperatorForm& form, std::string_view name) {
  const auto has_it = [&](const Formal& formal) { return formal.type_variable == name; };
  return std::ranges::any_of(form.inputs, has_it) || std::ranges::any_of(form.outputs, has_it);
}

Finding find(const Condition& condition, const Node& node, const OperatorForm& form, int opset) {
  const std::string& key = condition.key;
  if (key == "opset") return holds_for(condition, std::int64_t{opset}) ? Finding("") : std::nullopt;
  if (key == "dtype" || key == "rank" || has_type_variable(form, key)) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      if (Finding finding = find_in_type(condition, node.inputs[i], form.input(i))) return finding;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (Finding finding = find_in_type(condition, node.outputs[i], form.output(i))) return finding;
    }
    return std::nullopt;
  }
  if (const FormalAttribute* attribute = form.attribute(key)) return find_in_attribute(condition, node, *attribute);
  for (std::size_t i = 0; i < std::max(form.inputs.size(), node.inputs.size()); ++i) {
    if (form.input(i) == nullptr || form.input(i)->name != key) continue;
    if (Finding finding = find_in_operand(condition, node.input(i))) return finding;
  }
  for (std::size_t i = 0; i < form.outputs.size(); ++i) {
    if (form.outputs[i].name != key) continue;
    return find_in_operand(condition, i < node.outputs.size() ? node.outputs[i] : nullptr);
  }
  return std::nullopt;
}

enum class Subject : std::uint8_t { number, dtype, operand, anything };
using Subjects = std::map<std::string, Subject>;

void add_subjects(Subjects& subjects, const OperatorForm& form) {
  for (const auto* formals : {&form.inputs, &form.outputs}) {
    for (const Formal& formal : *formals) subjects.emplace(formal.type_variable, Subject::dtype);
  }
  for (const FormalAttribute& attribute : form.attributes) {
    using enum FormalAttribute::Kind;
    const bool whole = attribute.kind == integer || attribute.kind == integers;
    subjects.emplace(attribute.name, whole ? Subject::number : Subject::anything);
  }
  for (const auto* formals : {&form.inputs, &form.outputs}) {
    for (const Formal& formal : *formals) {
      // An attribute that became an input can be meant either way.
      Subject& subject = subjects.emplace(formal.name, Subject::operand).first->second;
      if (subject == Subject::number) subject = Subject::anything;
    }
  }
}

void validate_values(const Condition& condition, Subject subject) {
  for (const std::string& value : condition.values) {
    const auto expect = [&](bool fine, std::string_view what) {
      if (!fine) reject(cat(condition.key, " takes ", what, ", not '", value, "'"));
    };
    if (subject == Subject::number) expect(parse_span(value).has_value(), "numbers or ranges such as 9-12");
    if (subject == Subject::dtype) expect(dtype_named(value).has_value(), "dtypes such as f32, i64 or bool");
    if (subject == Subject::operand) {
      expect(dtype_named(value) || among(value, operand_states), cat("dtypes or one of: ", operand_states));
    }
  }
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

Denial parse_denial(std::string_view text) {
  const std::vector<std::string_view> words = split(text, " \t");
  if (words.empty()) reject("a denial names no operator");
  Denial denial{.op = std::string(words.front())};
  for (const std::string_view word : std::span(words).subspan(1)) {
    const std::size_t equals = word.find('=');
    Condition condition;
    if (equals != std::string_view::npos && equals > 0) {
      condition.negated = word[equals - 1] == '!';
      condition.key = word.substr(0, equals - (condition.negated ? 1 : 0));
      for (const std::string_view value : split(word.substr(equals + 1), ",|")) condition.values.emplace_back(value);
    }
    if (condition.values.empty()) reject(cat("in '", text, "', '", word, "' is not KEY=VALUE or KEY!=VALUE"));
    denial.conditions.push_back(std::move(condition));
  }
  return denial;
}

void validate_operator(std::string_view op) {
  if (Versions(op).empty()) reject(cat("ONNX has no operator '", op, "'", suggestion(op, operator_names())));
}

void validate(const Denial& denial) {
  const bool foreign = denial.op.find("::") != std::string::npos;  // the pack that knows it may be absent
  if (denial.op != "*" && !foreign) validate_operator(denial.op);
  if (denial.conditions.empty()) return;

  Subjects subjects{{"opset", Subject::number}, {"rank", Subject::number}, {"dtype", Subject::dtype}};
  Versions versions(denial.op);
  for (int opset = lowest_opset; opset <= highest_opset; ++opset) {
    if (const OperatorForm* form = versions.at(opset)) add_subjects(subjects, *form);
  }
  for (const Condition& condition : denial.conditions) {
    if (const auto subject = subjects.find(condition.key); subject != subjects.end()) {
      validate_values(condition, subject->second);
    } else if (!foreign) {
      std::vector<std::string> keys;
      for (const auto& entry : subjects) keys.push_back(entry.first);
      reject(cat(denial.op, " has no attribute, input, output or type variable '", condition.key, "'",
                 suggestion(condition.key, keys)));
    }
  }
}

std::optional<std::string> match(const Denial& denial, const Node& node, const OperatorForm& form, int opset) {
  std::string findings;
  for (const Condition& condition : denial.conditions) {
    const Finding finding = find(condition, node, form, opset);
    if (!finding) return std::nullopt;
    findings += *finding;
  }
  return findings.empty() && !denial.conditions.empty() ? cat(" at opset ", opset) : findings;
}

}  // namespace opweave::core
