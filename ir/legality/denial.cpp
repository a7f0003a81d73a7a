// Whether a node meets the conditions of a clause.
#include "ir/legality/denial.hpp"

#include <algorithm>
#include <utility>

#include "ir/legality/conformance.hpp"
#include "ir/onnx/operands.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// If a condition holds, the words that say so.
using Finding = std::optional<std::string>;

/// The elements that a condition looks at.
template <class T>
std::span<const T> chosen(const Qualifier& condition, std::span<const T> elements) {
  if (!condition.index) return elements;
  return *condition.index < elements.size() ? elements.subspan(*condition.index, 1) : std::span<const T>();
}

bool is_in_span(std::string_view text, double number) {
  const std::optional<Span> span = parse_span(text);
  return span && number >= static_cast<double>(span->first) && number <= static_cast<double>(span->last);
}

/// Whether the elements are sizes, or constants that fit in 32 bits.
bool is_small(const Value& value) {
  const std::optional<Dims> elements = sizes_in(&value);
  return elements && std::ranges::all_of(*elements, [](Sym element) {
           return !element.known() || std::in_range<std::int32_t>(element.value());
         });
}

/// Whether the data decides one of the sizes, as for the rows that a mask selects.
bool is_data_dependent(const Value& value) {
  const auto is_from_data = [](Sym symbol) { return as_atom(symbol)->name.empty() && !as_atom(symbol)->not_inferred; };
  return std::ranges::any_of(value.type.dims.value_or(Dims{}),
                             [&](Sym size) { return std::ranges::any_of(symbols_in(size), is_from_data); });
}

bool has_type_variable(const OperatorSchema& schema, std::string_view name) {
  const auto has_it = [&](const Formal& formal) { return formal.type_variable == name; };
  return std::ranges::any_of(schema.inputs, has_it) || std::ranges::any_of(schema.outputs, has_it);
}

/// One condition, or its opposite, held against one node.
class Test {
 public:
  Test(const Qualifier& condition, bool opposite, const Node& node, const OperatorSchema& schema)
      : condition_(condition), negated_(condition.negated != opposite), node_(node), schema_(schema) {}

  [[nodiscard]] Finding find(int opset) const {
    const std::string& key = condition_.key;
    if (key == "opset") return holds_for(std::int64_t{opset}) ? Finding("") : std::nullopt;
    if (key == "dtype" || key == "rank" || has_type_variable(schema_, key)) return find_in_types(key);
    // A schema's T becomes T1 when a later version adds a second variable.
    if (key == "T" || key == "T1") return find_in_types(key == "T" ? "T1" : "T");
    if (const FormalAttribute* attribute = schema_.attribute(key)) return find_in_attribute(*attribute);
    for (std::size_t i = 0; i < std::max(schema_.inputs.size(), node_.inputs.size()); ++i) {
      if (schema_.input(i) == nullptr || schema_.input(i)->name != key) continue;
      if (Finding finding = find_in_operand(node_.input(i))) return finding;
    }
    for (std::size_t i = 0; i < schema_.outputs.size(); ++i) {
      if (schema_.outputs[i].name == key) return find_in_operand(i < node_.outputs.size() ? node_.outputs[i] : nullptr);
    }
    return std::nullopt;
  }

  [[nodiscard]] Finding find_in_rank(std::int64_t rank) const {
    return rank >= 0 && holds_for(rank) ? Finding(cat(" of rank ", rank)) : std::nullopt;
  }

 private:
  template <class IsValue>
  [[nodiscard]] bool holds(IsValue&& is_value) const {
    return std::ranges::any_of(condition_.values, is_value) != negated_;
  }

  [[nodiscard]] bool holds_for(std::int64_t number) const {
    return holds([&](const std::string& value) { return is_in_span(value, static_cast<double>(number)); });
  }

  [[nodiscard]] bool holds_for(std::string_view text) const {
    // Opset 20 renames GridSample's bilinear and bicubic to linear and cubic.
    const auto plain = [&](std::string_view word) {
      return node_.is("GridSample") && word.starts_with("bi") ? word.substr(2) : word;
    };
    return holds([&](const std::string& value) { return plain(value) == plain(text); });
  }

  [[nodiscard]] bool holds_for(float number) const {
    return holds([&](const std::string& value) { return parse_real(value) == number || is_in_span(value, number); });
  }

  /// A condition holds for a list if it does for some element.
  template <class T>
  [[nodiscard]] Finding find_in(const AttributeValue& attribute) const {
    std::span<const T> elements;
    if (const auto* one = std::get_if<T>(&attribute)) elements = {one, 1};
    if (const auto* many = std::get_if<std::vector<T>>(&attribute)) elements = *many;
    for (const T& element : chosen(condition_, elements)) {
      if (!holds_for(element)) continue;
      if constexpr (std::same_as<T, float>) {
        return cat(" with this ", subject());
      } else {
        return cat(" with ", subject(), "=", element);
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] Finding find_in_attribute(const FormalAttribute& formal) const {
    const auto given = std::ranges::find(node_.attributes, condition_.key, &Attribute::name);
    if (given == node_.attributes.end() && !formal.fallback) return std::nullopt;
    const AttributeValue& value = given != node_.attributes.end() ? given->value : *formal.fallback;
    if (Finding finding = find_in<std::int64_t>(value)) return finding;
    if (Finding finding = find_in<std::string>(value)) return finding;
    return find_in<float>(value);
  }

  [[nodiscard]] bool is_in_state(const Value* value, std::string_view state) const {
    if (value == nullptr) return state == "absent";
    if (state == "broadcast") return !node_.outputs.empty() && value->type.dims != node_.outputs[0]->type.dims;
    if (state == "constant") return value->is_constant();
    if (state == "computed") return !value->is_constant();
    if (state == "data-dependent") return is_data_dependent(*value);
    if (state == "negative") return holds_negative(value);
    if (state == "scalar") return value->rank() == 0;
    if (state == "small") return is_small(*value);
    return state == name_of(value->type.dtype);
  }

  /// The sizes or the elements that numbers in the condition are about. NaN stands for any that only the run can tell.
  [[nodiscard]] std::vector<double> numbers_in(const Value* value) const {
    constexpr double unknown = std::numeric_limits<double>::quiet_NaN();
    const auto is_number = [](const std::string& text) { return parse_span(text).has_value(); };
    if (value == nullptr || std::ranges::none_of(condition_.values, is_number)) return {unknown};
    std::vector<double> all;
    if (!condition_.of_shape && value->is_constant() && !is_float8(value->type.dtype)) {
      all = value->data->reals();
    } else if (const std::optional<Dims>& sizes = condition_.of_shape ? value->type.dims : value->sizes) {
      for (const Sym size : *sizes) all.push_back(size.known() ? static_cast<double>(size.value()) : unknown);
    } else {
      return {unknown};
    }
    const std::span<const double> numbers = chosen<double>(condition_, all);
    return {numbers.begin(), numbers.end()};
  }

  [[nodiscard]] Finding find_in_operand(const Value* value) const {
    for (const double number : numbers_in(value)) {
      if (holds([&](const std::string& text) { return is_in_state(value, text) || is_in_span(text, number); })) {
        return cat(" whose ", subject(), negated_ ? " is not " : " is ", join(condition_.values, " or "));
      }
    }
    return std::nullopt;
  }

  /// `key` is `dtype`, `rank` or a type variable.
  [[nodiscard]] Finding find_in_type(std::string_view key, const Value* value, const Formal* formal) const {
    if (value == nullptr) return std::nullopt;
    if (key == "rank") return find_in_rank(value->rank());
    const DType dtype = value->type.dtype;
    const bool is_meant = key == "dtype" || (formal != nullptr && key == formal->type_variable);
    if (dtype == undefined || !is_meant) return std::nullopt;
    return holds_for(name_of(dtype)) ? Finding(cat(" for ", dtype)) : std::nullopt;
  }

  [[nodiscard]] Finding find_in_types(std::string_view key) const {
    for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
      if (Finding finding = find_in_type(key, node_.inputs[i], schema_.input(i))) return finding;
    }
    for (std::size_t i = 0; i < node_.outputs.size(); ++i) {
      if (Finding finding = find_in_type(key, node_.outputs[i], schema_.output(i))) return finding;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string subject() const {
    if (!condition_.index) return condition_.key;
    return cat(condition_.key, condition_.of_shape ? ".shape[" : "[", *condition_.index, "]");
  }

  const Qualifier& condition_;
  bool negated_;
  const Node& node_;
  const OperatorSchema& schema_;
};

std::int64_t highest_rank(const Node& node) {
  std::int64_t rank = -1;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const Value* value : *values) rank = std::max(rank, value != nullptr ? value->rank() : -1);
  }
  return rank;
}

}  // namespace

std::optional<std::string> match(const Clause& denial, const Node& node, const OperatorSchema& schema, int opset) {
  std::string findings;
  for (const Qualifier& condition : denial.conditions) {
    const Finding finding = Test(condition, false, node, schema).find(opset);
    if (!finding) return std::nullopt;
    findings += *finding;
  }
  return findings.empty() && !denial.conditions.empty() ? cat(" at opset ", opset) : findings;
}

std::optional<std::string> mismatch(const Clause& allowed, const Node& node, const OperatorSchema& schema, int opset) {
  for (const Qualifier& condition : allowed.conditions) {
    const Test opposite(condition, true, node, schema);
    // A bias or a list of scales has rank 1, whatever the rank that the node works in.
    const Finding finding = condition.key == "rank" ? opposite.find_in_rank(highest_rank(node)) : opposite.find(opset);
    if (finding) return finding->empty() ? cat(" at opset ", opset) : finding;
  }
  return std::nullopt;
}

}  // namespace opweave::impl
