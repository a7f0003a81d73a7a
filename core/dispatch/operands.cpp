#include "core/dispatch/operands.hpp"

#include <algorithm>
#include <cmath>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Kind = FormalAttribute::Kind;

DType own_dtype(Builder& builder, const Datum& datum) {
  std::optional<DType> dtype;
  for_each_leaf(datum, [&](const Datum& leaf) {
    DType own = leaf.kind == OPW_BOOL ? boolean : i64;
    if (holds_value(leaf)) own = value_of(builder, leaf)->type.dtype;
    if (leaf.kind == OPW_FLOAT || (leaf.kind == OPW_NUMBER && own != boolean)) own = f32;
    dtype = dtype ? promote(*dtype, own) : own;
  });
  return dtype.value_or(i64);
}

Shape nesting_of(const Datum& datum) {
  if (!is_container(datum)) return {};
  const Data items = items_of(datum);
  Shape shape = items.empty() ? Shape{} : nesting_of(items.front());
  if (std::ranges::any_of(items, [&](const Datum& item) { return nesting_of(item) != shape; }))
    throw Decline("the nested lists differ in length");
  shape.insert(shape.begin(), static_cast<std::int64_t>(items.size()));
  return shape;
}

Value* literal_tensor(Builder& builder, Data leaves, Shape shape, DType dtype) {
  if (std::ranges::count(leaves, OPW_FLOAT, &Datum::kind) > 0) {
    std::vector<double> reals;
    for (const Datum& leaf : leaves) reals.push_back(real_value(leaf));
    return builder.constant(tensor_of_reals(dtype, std::move(shape), reals));
  }
  Shape integers;
  for (const Datum& leaf : leaves) integers.push_back(leaf.as.i);
  return builder.constant(tensor_of_integers(dtype, std::move(shape), integers));
}

/// A list of which some items are known only at run time.
Value* computed_list(Builder& builder, Data leaves, const Shape& shape, DType dtype) {
  const auto is_size = [](const Datum& leaf) { return leaf.kind == OPW_INT || leaf.kind == OPW_SIZE; };
  Value* flat = nullptr;
  if (std::ranges::all_of(leaves, is_size)) {
    Dims sizes;
    for (const Datum& leaf : leaves) sizes.push_back(size_of(leaf, *builder.model().symbols));
    flat = builder.cast(builder.tensor_of(sizes), dtype);
  } else {
    std::vector<Value*> pieces;
    for (const Datum& leaf : leaves)
      pieces.push_back(builder.op("Reshape", {to_tensor(builder, leaf, dtype), builder.tensor_of({1})}));
    flat = builder.op("Concat", pieces, {{"axis", std::int64_t{0}}});
  }
  if (shape.size() == 1) return flat;
  return builder.op("Reshape", {flat, builder.tensor_of({shape.begin(), shape.end()})});
}

bool is_tensor(const Datum& datum) { return datum.kind == OPW_TENSOR || datum.kind == OPW_SEQUENCE; }

/// The dtype that the schema implies for the number or list at `index`.
DType implied_dtype(Builder& builder, const OperatorSchema& schema, Data inputs, std::size_t index) {
  const Formal* formal = schema.input(index);
  if (formal == nullptr || formal->heterogeneous) return undefined;
  DType others = undefined;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Formal* other = schema.input(i);
    if (inputs[i].kind == OPW_NONE || other == nullptr || other->type_variable != formal->type_variable) continue;
    if (is_tensor(inputs[i])) return value_of(builder, inputs[i])->type.dtype;
    const DType own = own_dtype(builder, inputs[i]);
    others = others == undefined ? own : promote(others, own);
  }
  // An exponent or a ratio has a type variable of its own, and still belongs with the data.
  if (const DType first = is_tensor(inputs.front()) ? value_of(builder, inputs.front())->type.dtype : undefined;
      is_floating(first) && formal->tensors.has(first) && formal->tensors.has(f64) &&
      (is_floating(others) || schema.op == "Pow")) {
    return first;
  }
  for (const DType candidate : {others, i64, i32, f32}) {
    if (formal->tensors.has(candidate) && (candidate == others || is_floating(candidate) || !is_floating(others)))
      return candidate;
  }
  return others;
}

Value* operand(Builder& builder, Data inputs, std::size_t index, const OperatorSchema* schema) {
  const Datum& datum = inputs[index];
  if (datum.kind == OPW_NONE) return nullptr;
  if (is_tensor(datum)) return value_of(builder, datum);
  const DType dtype = schema != nullptr ? implied_dtype(builder, *schema, inputs, index) : undefined;
  if (dtype != undefined && !is_floating(dtype) && datum.kind == OPW_FLOAT && std::trunc(datum.as.f) != datum.as.f) {
    throw PluginError(cat("gave ", schema->op, " a fraction beside a tensor of ", dtype));
  }
  return to_tensor(builder, datum, dtype);
}

Kind own_kind(const Datum& datum) {
  if (datum.kind == OPW_GRAPH) return Kind::graph;
  if (holds_value(datum)) return Kind::tensor;
  const Data items = is_container(datum) ? items_of(datum) : Data(&datum, 1);
  if (std::ranges::count(items, OPW_STRING, &Datum::kind) > 0) return is_container(datum) ? Kind::texts : Kind::text;
  if (std::ranges::count(items, OPW_FLOAT, &Datum::kind) > 0) return is_container(datum) ? Kind::reals : Kind::real;
  return is_container(datum) ? Kind::integers : Kind::integer;
}

template <class T>
T attribute_item(const Datum& datum, std::string_view name) {
  if (datum.kind == OPW_SIZE || holds_value(datum))
    throw Decline(cat("the attribute '", name, "' must be known at export"));
  if constexpr (std::same_as<T, std::string>) {
    if (datum.kind == OPW_STRING) return T(text_of(datum));
  } else if constexpr (std::same_as<T, float>) {
    if (is_literal(datum)) return static_cast<float>(real_value(datum));
  } else {
    if (datum.kind == OPW_INT || datum.kind == OPW_BOOL || datum.kind == OPW_DTYPE) return datum.as.i;
  }
  throw PluginError(cat("gave the attribute '", name, "' a value of the wrong type"));
}

template <class T>
std::vector<T> attribute_items(const Datum& datum, std::string_view name) {
  std::vector<T> items;
  for (const Datum& item : is_container(datum) ? items_of(datum) : Data(&datum, 1))
    items.push_back(attribute_item<T>(item, name));
  return items;
}

AttributeValue attribute_value(Builder& builder, std::string_view name, const Datum& datum, Kind kind) {
  switch (kind) {
    case Kind::integer:
      return attribute_item<std::int64_t>(datum, name);
    case Kind::real:
      return attribute_item<float>(datum, name);
    case Kind::text:
      return attribute_item<std::string>(datum, name);
    case Kind::integers:
      return attribute_items<std::int64_t>(datum, name);
    case Kind::reals:
      return attribute_items<float>(datum, name);
    case Kind::texts:
      return attribute_items<std::string>(datum, name);
    case Kind::tensor: {
      const Value* value = to_tensor(builder, datum, undefined);
      if (!value->is_constant()) throw Decline(cat("the attribute '", name, "' must be known at export"));
      return value->data;
    }
    default: {
      std::deque<Graph>& graphs = builder.model().graphs;
      if (kind != Kind::graph || datum.kind != OPW_GRAPH || id_of(datum) >= graphs.size() ||
          graphs[id_of(datum)].parent != builder.graph()) {
        throw PluginError(cat("the attribute '", name, "' is not a subgraph that was built for this node"));
      }
      return &graphs[id_of(datum)];
    }
  }
}

}  // namespace

Value* value_of(Builder& builder, const Datum& datum) {
  std::deque<Value>& values = builder.model().values;
  if (!holds_value(datum) || id_of(datum) >= values.size())
    throw PluginError("used something that is not a tensor as one");
  Value* value = &values[id_of(datum)];
  if (!builder.in_scope(value)) throw PluginError("used a tensor outside the subgraph that it belongs to");
  return value;
}

Value* to_tensor(Builder& builder, const Datum& datum, DType dtype) {
  if (datum.kind == OPW_COMPLEX || datum.kind == OPW_COMPLEX_TENSOR || is_complex(dtype))
    throw Decline("does not take complex numbers");
  if (dtype == undefined) dtype = own_dtype(builder, datum);
  if (bytes_of(dtype) == 0) throw PluginError("asked for a dtype that does not exist");
  if (holds_value(datum)) return builder.cast(value_of(builder, datum), dtype);
  if (datum.kind == OPW_SIZE) return builder.cast(builder.scalar_of(size_of(datum, *builder.model().symbols)), dtype);
  std::vector<Datum> leaves;
  for_each_leaf(datum, [&](const Datum& leaf) {
    if (!is_literal(leaf) && leaf.kind != OPW_SIZE && !holds_value(leaf)) throw Decline("needs numbers");
    leaves.push_back(leaf);
  });
  if (std::ranges::all_of(leaves, is_literal)) return literal_tensor(builder, leaves, nesting_of(datum), dtype);
  return computed_list(builder, leaves, nesting_of(datum), dtype);
}

Value* to_output(Builder& builder, const Datum& datum) {
  if (holds_value(datum)) return value_of(builder, datum);
  return to_tensor(builder, datum, datum.kind == OPW_FLOAT ? f64 : undefined);
}

Node node_named(std::string_view op) {
  const std::size_t colons = op.find("::");
  if (colons == std::string_view::npos) return {.op = std::string(op)};
  const std::string_view domain = op.substr(0, colons);
  return {.domain = std::string(domain == "ai.onnx" ? "" : domain), .op = std::string(op.substr(colons + 2))};
}

Node make_node(Builder& builder, std::string_view op, Data inputs, const Datum& attributes,
               const OperatorSchema* schema) {
  Node node = node_named(op);
  for (std::size_t i = 0; i < inputs.size(); ++i) node.inputs.push_back(operand(builder, inputs, i, schema));
  const Data items = items_of(attributes);
  for (std::size_t i = 0; i + 1 < items.size(); i += 2) {
    const std::string_view name = text_of(items[i]);
    if (items[i + 1].kind == OPW_NONE) continue;
    const std::optional<Kind> declared =
        schema != nullptr ? builder.target().attribute_kind(*schema, name) : std::nullopt;
    node.attributes.push_back(
        {std::string(name), attribute_value(builder, name, items[i + 1], declared.value_or(own_kind(items[i + 1])))});
  }
  return node;
}

Datum attributes_of(Builder& builder, const Node& node, Arena& arena) {
  const auto single = [&]<class T>(const T& value) -> Datum {
    if constexpr (std::same_as<T, std::string>) {
      return arena.text(value);
    } else if constexpr (std::same_as<T, float>) {
      return float_datum(value);
    } else if constexpr (std::same_as<T, TensorPtr>) {
      return tensor_datum(builder.constant(value));
    } else if constexpr (std::same_as<T, Graph*>) {
      const std::deque<Graph>& graphs = builder.model().graphs;
      const auto found = std::ranges::find(graphs, value, [](const Graph& graph) { return &graph; });
      return handle(OPW_GRAPH, static_cast<std::size_t>(found - graphs.begin()));
    } else {
      return int_datum(value);
    }
  };
  const auto convert = [&]<class T>(const T& value) {
    if constexpr (std::ranges::range<T> && !std::same_as<T, std::string>) {
      std::vector<Datum> items;
      items.reserve(value.size());
      for (const auto& item : value) items.push_back(single(item));
      return arena.list(items);
    } else {
      return single(value);
    }
  };
  std::vector<Datum> items;
  for (const Attribute& attribute : node.attributes)
    items.insert(items.end(), {arena.text(attribute.name), std::visit(convert, attribute.value)});
  return arena.container(OPW_DICT, items);
}

Type graph_type(const RecordedType& type, Symbols& symbols) {
  Type result{real_of(type.dtype), std::nullopt, type.kind == OPW_SEQUENCE};
  if (type.kind == OPW_SIZE || type.kind == OPW_NUMBER) return {type.kind == OPW_SIZE ? i64 : type.dtype, Dims{}};
  if (!type.shape) return result;
  Dims& dims = result.dims.emplace();
  for (const std::optional<Sym>& dim : *type.shape) dims.push_back(dim ? *dim : symbols.unknown());
  if (is_complex(type.dtype)) dims.emplace_back(2);
  return result;
}

}  // namespace opweave::impl
