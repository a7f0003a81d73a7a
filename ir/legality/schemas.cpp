#include "ir/legality/schemas.hpp"

#include <onnx/defs/operator_sets.h>

#include <algorithm>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

// NOLINTNEXTLINE(modernize-avoid-c-arrays): the generated rows give the length
constexpr SchemaRow schema_table[] = {
#include "schema_table.inc"
};

constexpr std::array<std::pair<std::string_view, DType>, 19> element_types{{
    {"float", f32},
    {"double", f64},
    {"float16", f16},
    {"bfloat16", bf16},
    {"bool", boolean},
    {"int4", i4},
    {"uint4", u4},
    {"int8", i8},
    {"int16", i16},
    {"int32", i32},
    {"int64", i64},
    {"uint8", u8},
    {"uint16", u16},
    {"uint32", u32},
    {"uint64", u64},
    {"float8e4m3fn", f8e4m3fn},
    {"float8e4m3fnuz", f8e4m3fnuz},
    {"float8e5m2", f8e5m2},
    {"float8e5m2fnuz", f8e5m2fnuz},
}};

/// `type` is "tensor(float)" or "seq(tensor(float))"; the graph holds no other kind.
void allow(Formal& formal, std::string_view type) {
  const bool sequence = type.starts_with("seq(");
  if (sequence) type.remove_prefix(4);
  if (!type.starts_with("tensor(")) return;
  const std::string_view element = type.substr(7, type.find(')') - 7);
  for (const auto& [name, dtype] : element_types) {
    if (name == element) (sequence ? formal.sequences : formal.tensors).add(dtype);
  }
}

Formal formal_of(const onnx::OpSchema& schema, const onnx::OpSchema::FormalParameter& parameter) {
  Formal formal{.name = parameter.GetName(), .type_variable = parameter.GetTypeStr()};
  formal.optional = parameter.GetOption() == onnx::OpSchema::Optional;
  formal.variadic = parameter.GetOption() == onnx::OpSchema::Variadic;
  formal.heterogeneous = !parameter.GetIsHomogeneous();
  formal.least = static_cast<std::size_t>(parameter.GetMinArity());
  allow(formal, formal.type_variable);
  for (const auto& constraint : schema.typeConstraintParams()) {
    if (constraint.type_param_str != formal.type_variable) continue;
    for (const std::string& type : constraint.allowed_type_strs) allow(formal, type);
  }
  return formal;
}

FormalAttribute::Kind kind_of(onnx::AttributeProto::AttributeType type) {
  using Kind = FormalAttribute::Kind;
  switch (type) {
    case onnx::AttributeProto::INT:
      return Kind::integer;
    case onnx::AttributeProto::FLOAT:
      return Kind::real;
    case onnx::AttributeProto::STRING:
      return Kind::text;
    case onnx::AttributeProto::INTS:
      return Kind::integers;
    case onnx::AttributeProto::FLOATS:
      return Kind::reals;
    case onnx::AttributeProto::STRINGS:
      return Kind::texts;
    case onnx::AttributeProto::TENSOR:
      return Kind::tensor;
    case onnx::AttributeProto::GRAPH:
      return Kind::graph;
    default:
      return Kind::other;
  }
}

std::optional<AttributeValue> fallback_of(const onnx::AttributeProto& value) {
  if (value.has_i()) return std::int64_t{value.i()};
  if (value.has_f()) return value.f();
  if (value.has_s()) return std::string(value.s());
  return std::nullopt;
}

OperatorSchema schema_of(const onnx::OpSchema& definition) {
  OperatorSchema schema{.op = definition.Name(), .since = definition.SinceVersion(), .definition = &definition};
  schema.withdrawn = definition.Deprecated();
  for (const auto& input : definition.inputs()) schema.inputs.push_back(formal_of(definition, input));
  for (const auto& output : definition.outputs()) schema.outputs.push_back(formal_of(definition, output));
  for (const auto& [name, attribute] : definition.attributes()) {
    schema.attributes.push_back(
        {name, kind_of(attribute.type), attribute.required, fallback_of(attribute.default_value)});
  }
  return schema;
}

}  // namespace

int newest_known_opset() {
  static const int newest = std::ranges::max(schema_table, {}, &SchemaRow::since).since;
  return newest;
}

Versions::Versions(std::string_view op) : rows_(std::ranges::equal_range(schema_table, op, {}, &SchemaRow::op)) {
  loaded_.resize(rows_.size());
}

const OperatorSchema* Versions::at(int opset) {
  std::size_t count = rows_.size();
  while (count > 0 && rows_[count - 1].since > opset) --count;
  if (count == 0) return nullptr;
  std::unique_ptr<Loaded>& loaded = loaded_[count - 1];
  if (!loaded) {
    const auto definition = std::make_shared<const onnx::OpSchema>(rows_[count - 1].make());
    loaded = std::make_unique<Loaded>(Loaded{definition, schema_of(*definition)});
  }
  return loaded->schema.withdrawn ? nullptr : &loaded->schema;
}

const OperatorSchema* Versions::nearest(int opset) {
  for (int distance = 0; distance <= std::max(opset, newest_known_opset()) - lowest_opset; ++distance) {
    if (const OperatorSchema* schema = at(opset + distance)) return schema;
    if (const OperatorSchema* schema = at(std::max(opset - distance, lowest_opset))) return schema;
  }
  return nullptr;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const SchemaRow& row : schema_table) {
    if (names.empty() || names.back() != row.op) names.emplace_back(row.op);
  }
  return names;
}

std::vector<std::pair<std::string, int>> operator_versions() {
  std::vector<std::pair<std::string, int>> versions;
  for (const SchemaRow& row : schema_table) versions.emplace_back(row.op, row.since);
  return versions;
}

std::string qualified_name(std::string_view domain, std::string_view op) {
  return domain.empty() ? std::string(op) : cat(domain, "::", op);
}

}  // namespace opweave::impl
