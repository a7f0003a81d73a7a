// Looking things up in an operator's schema, and reading the schema that a pack declares.
#include <algorithm>
#include <array>

#include "ir/legality/target.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Kind = FormalAttribute::Kind;
using TypeVariables = std::map<std::string_view, DTypes>;

constexpr std::array<std::pair<std::string_view, Kind>, 9> attribute_kinds{{
    {"int", Kind::integer},
    {"bool", Kind::integer},
    {"float", Kind::real},
    {"str", Kind::text},
    {"int[]", Kind::integers},
    {"float[]", Kind::reals},
    {"str[]", Kind::texts},
    {"Tensor", Kind::tensor},
    {"Graph", Kind::graph},
}};

const Formal* formal_at(const std::vector<Formal>& formals, std::size_t index) {
  if (index < formals.size()) return &formals[index];
  return !formals.empty() && formals.back().variadic ? &formals.back() : nullptr;
}

bool take_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

/// Splits at the commas outside brackets.
std::vector<std::string_view> items_of(std::string_view list) {
  std::vector<std::string_view> items;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i <= list.size(); ++i) {
    if (i == list.size() || (list[i] == ',' && depth == 0)) {
      if (const std::string_view item = trim(list.substr(start, i - start)); !item.empty()) items.push_back(item);
      start = i + 1;
    } else if (list[i] == '[' || list[i] == ']') {
      depth += list[i] == '[' ? 1 : -1;
    }
  }
  return items;
}

/// "T: f16 f32, I: i32 i64".
TypeVariables parse_type_variables(std::string_view text) {
  TypeVariables variables;
  DTypes* current = nullptr;
  for (std::string_view word : split(text, " ,;\n")) {
    if (take_suffix(word, ":")) {
      current = &variables[word];
      continue;
    }
    const std::optional<DType> dtype = dtype_named(word);
    if (!dtype || current == nullptr)
      throw PluginError(cat("'", word, "' is neither a dtype nor a type variable with ':'"));
    current->add(*dtype);
  }
  return variables;
}

/// "T x", "T? bias", "T[] parts" or "i64 ids". The name may be left out.
Formal parse_formal(std::string_view text, const TypeVariables& variables) {
  const std::vector<std::string_view> words = split(text, " ");
  if (words.size() > 2) throw PluginError(cat("'", text, "' is not a type and a name"));
  std::string_view type = words.front();
  Formal formal{.name = std::string(words.back())};
  formal.optional = take_suffix(type, "?");
  formal.variadic = take_suffix(type, "[]");
  formal.least = formal.optional ? 0 : 1;
  formal.type_variable = type;
  if (const auto variable = variables.find(type); variable != variables.end()) {
    formal.tensors = variable->second;
  } else if (const std::optional<DType> dtype = dtype_named(type)) {
    formal.tensors.add(*dtype);
  } else {
    throw PluginError(cat("'", type, "' is not a dtype, and 'where' does not list it"));
  }
  return formal;
}

/// "int heads" is required; "int? heads" and "float alpha=1" are not.
FormalAttribute parse_attribute(std::string_view text) {
  const std::size_t equals = text.find('=');
  const std::vector<std::string_view> words = split(text.substr(0, equals), " ");
  if (words.size() != 2) throw PluginError(cat("'", text, "' is not an attribute's type and name"));
  std::string_view type = words.front();
  const bool optional = take_suffix(type, "?") || equals != std::string_view::npos;
  for (const auto& [name, kind] : attribute_kinds) {
    if (name == type) return {std::string(words.back()), kind, !optional};
  }
  throw PluginError(cat("'", type, "' is not an attribute's type"));
}

void parse_signature(OperatorSchema& schema, std::string_view signature) {
  const std::size_t open = signature.find('(');
  const std::size_t arrow = signature.find("->");
  const std::size_t close = signature.rfind(')', arrow);
  if (arrow == std::string_view::npos || close == std::string_view::npos || open == 0 || open > close) {
    throw PluginError("it does not read 'Op(inputs, *, attributes) -> outputs where T: dtypes'");
  }
  schema.op = trim(signature.substr(0, open));

  constexpr std::string_view keyword = " where ";
  const std::string_view tail = signature.substr(arrow + 2);
  const std::size_t where = tail.find(keyword);
  const TypeVariables variables =
      where == std::string_view::npos ? TypeVariables() : parse_type_variables(tail.substr(where + keyword.size()));

  bool in_attributes = false;
  for (const std::string_view item : items_of(signature.substr(open + 1, close - open - 1))) {
    if (item == "*") {
      in_attributes = true;
    } else if (in_attributes) {
      schema.attributes.push_back(parse_attribute(item));
    } else {
      schema.inputs.push_back(parse_formal(item, variables));
    }
  }
  std::string_view outputs = trim(tail.substr(0, where));
  if (outputs.starts_with('(') && take_suffix(outputs, ")")) outputs.remove_prefix(1);
  for (const std::string_view item : items_of(outputs)) schema.outputs.push_back(parse_formal(item, variables));
  if (schema.outputs.empty()) throw PluginError("it has no output");
}

}  // namespace

const Formal* OperatorSchema::input(std::size_t index) const { return formal_at(inputs, index); }

const Formal* OperatorSchema::output(std::size_t index) const { return formal_at(outputs, index); }

const FormalAttribute* OperatorSchema::attribute(std::string_view name) const {
  for (const FormalAttribute& attribute : attributes) {
    if (attribute.name == name) return &attribute;
  }
  return nullptr;
}

OperatorSchema parse_operator_schema(const std::string& domain, std::string_view signature) {
  OperatorSchema schema{.domain = domain};
  try {
    parse_signature(schema, signature);
  } catch (const PluginError& fault) {
    throw PluginError(cat("in the signature '", signature, "': ", fault.what()));
  }
  return schema;
}

}  // namespace opweave::impl
