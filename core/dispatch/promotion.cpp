#include "core/dispatch/promotion.hpp"

#include <cmath>

#include "core/dispatch/operands.hpp"
#include "core/plugins/context.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

bool is_half(DType dtype) { return dtype == f16 || dtype == bf16; }

/// An operand of a lower category counts only if it is of a higher kind: bool, then integer, then float.
DType combine(DType higher, DType lower) {
  if (higher == undefined || lower == undefined) return higher == undefined ? lower : higher;
  if (is_floating(higher)) return higher;
  return higher == boolean || is_floating(lower) ? promote(higher, lower) : higher;
}

/// PyTorch's result_type, with complex operands counted as their parts.
class ResultType {
 public:
  explicit ResultType(DType default_dtype) : default_(default_dtype) {}

  void add(Builder& builder, const Datum& datum) {
    if (datum.kind == OPW_NONE) return;
    if (datum.kind == OPW_TENSOR || datum.kind == OPW_COMPLEX_TENSOR || datum.kind == OPW_SEQUENCE) {
      const Value* value = value_of(builder, datum);
      const bool scalar = datum.kind != OPW_SEQUENCE && value->rank() == (datum.kind == OPW_TENSOR ? 0 : 1);
      merge(scalar ? scalars_ : tensors_, value->type.dtype);
    } else if (datum.kind == OPW_INT || datum.kind == OPW_SIZE) {
      merge(numbers_, i64);
    } else {
      const bool truth =
          datum.kind == OPW_BOOL || (datum.kind == OPW_NUMBER && value_of(builder, datum)->type.dtype == boolean);
      merge(numbers_, truth ? boolean : default_);
    }
  }
  [[nodiscard]] DType dtype() const { return combine(tensors_, combine(scalars_, numbers_)); }

 private:
  static void merge(DType& category, DType dtype) {
    category = category == undefined ? dtype : promote(category, dtype);
  }

  DType default_;
  DType tensors_ = undefined;
  DType scalars_ = undefined;
  DType numbers_ = undefined;
};

/// PyTorch applies numbers to 16-bit floats in float32, which shows where float16 would overflow or flush them.
bool escapes_float16(const Datum& datum) {
  constexpr double largest = 65504;
  constexpr double smallest_normal = 0x1p-14;
  if (!is_literal(datum)) return datum.kind == OPW_SIZE || datum.kind == OPW_NUMBER;
  const double size = std::abs(real_value(datum));
  return std::isfinite(size) && size != 0 && (size > largest || size < smallest_normal);
}

Datum in_dtype(Builder& builder, Arena& arena, const Datum& datum, DType dtype) {
  if (datum.kind == OPW_NONE || datum.kind == OPW_SEQUENCE) return datum;
  if (datum.kind == OPW_COMPLEX)
    return handle(OPW_COMPLEX_TENSOR, to_tensor(builder, arena.list(items_of(datum)), dtype)->id);
  if (datum.kind == OPW_COMPLEX_TENSOR)
    return handle(OPW_COMPLEX_TENSOR, builder.cast(value_of(builder, datum), dtype)->id);
  return tensor_datum(to_tensor(builder, datum, dtype));
}

/// The dtype that is recorded for the node's only result, if that is a float or complex tensor.
DType float_result(const Program& program, const SourceNode& node) {
  if (node.results.size() != 1 || node.results[0].kind != OPW_SOURCE) return undefined;
  const RecordedType& type = program.values[id_of(node.results[0])].type;
  return type.kind == OPW_TENSOR && is_floating(real_of(type.dtype)) ? type.dtype : undefined;
}

/// Whether an argument may be a float or complex tensor, whose dtype the result would follow.
bool reads_floats(const Program& program, const SourceNode& node) {
  bool found = false;
  for (const Argument& argument : node.arguments) {
    for_each_source(argument.value, [&](SourceId id) {
      const RecordedType& type = program.values[id].type;
      if (type.kind == OPW_SIZE || type.kind == OPW_NUMBER) return;
      found = found || (!is_integer(type.dtype) && type.dtype != boolean);
    });
  }
  return found;
}

/// Whether the schema is a factory's: it says where the result lives, and has no tensor to take the dtype from.
bool is_factory(const Schema& schema) {
  return schema.index_of("dtype") && schema.index_of("device") && !schema.index_of("self");
}

bool has_dtype(const SourceNode& node, const Schema& schema) {
  for (std::size_t i = 0; i < node.arguments.size(); ++i) {
    const Argument& argument = node.arguments[i];
    const bool is_it = argument.name.empty() ? schema.index_of("dtype") == i : argument.name == "dtype";
    if (is_it) return argument.value.kind != OPW_NONE;
  }
  return false;
}

}  // namespace

DType default_dtype_of(const Program& program, const Registry& registry) {
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) {
      const DType result = float_result(program, node);
      const Record* record = result != undefined && !reads_floats(program, node) ? registry.declared(node.op) : nullptr;
      if (record == nullptr || node.adapter || has_dtype(node, registry.schema(*record))) continue;
      if (is_factory(registry.schema(*record)) || registry.entry(record, OPW_ENTRY_PROMOTION) != nullptr) {
        return real_of(result);
      }
    }
  }
  return f32;
}

void supply_default_dtype(const Program& program, const SourceNode& node, const Schema& schema,
                          std::vector<Datum>& arguments) {
  const DType result = float_result(program, node);
  if (result == undefined || real_of(result) == f32 || !is_factory(schema)) return;
  Datum& dtype = arguments[schema.index_of("dtype").value()];
  if (dtype.kind == OPW_NONE) dtype = dtype_datum(result);
}

DType promote_arguments(Builder& builder, Arena& arena, const Entry& trait, const Schema& schema,
                        std::vector<Datum>& arguments, DType default_dtype, bool in_float32) {
  std::vector<Datum*> operands;
  ResultType common(default_dtype);
  bool escapes = false;
  bool has_fraction = false;
  for (const std::string_view name : split(trait.text, " ,")) {
    const std::optional<std::size_t> index = schema.index_of(name);
    if (!index) throw blame(trait, cat("it promotes '", name, "', which its schema lacks"));
    operands.push_back(&arguments[*index]);
    for_each_leaf(arguments[*index], [&](const Datum& leaf) {
      common.add(builder, leaf);
      escapes = escapes || escapes_float16(leaf);
      has_fraction = has_fraction || leaf.kind == OPW_FLOAT;
    });
  }
  DType dtype = common.dtype();
  if (dtype == undefined) return undefined;
  if (trait.number == OPW_PROMOTE_FLOATING && !is_floating(dtype)) dtype = default_dtype;
  // An operator that computes in float32 anyway gets a number as it is, and not rounded to 16 bits.
  const bool widens = ((dtype == f16 && escapes) || (is_half(dtype) && in_float32 && has_fraction)) &&
                      trait.number != OPW_PROMOTE_COMMON;
  for (Datum* operand : operands) {
    *operand =
        arena.map(*operand, [&](const Datum& leaf) { return in_dtype(builder, arena, leaf, widens ? f32 : dtype); });
  }
  return widens ? dtype : undefined;
}

DType widen_arguments(Builder& builder, Arena& arena, const Schema& schema, std::vector<Datum>& arguments) {
  DType first = undefined;  // the data comes first; weights and statistics may be wider
  bool asks_for_dtype = false;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    asks_for_dtype = asks_for_dtype || (arguments[i].kind == OPW_DTYPE && i < schema.parameters.size());
    arguments[i] = arena.map(arguments[i], [&](const Datum& leaf) {
      const DType dtype = leaf.kind == OPW_TENSOR ? value_of(builder, leaf)->type.dtype : undefined;
      if (first == undefined && is_floating(dtype)) first = dtype;
      return is_half(dtype) ? in_dtype(builder, arena, leaf, f32) : leaf;
    });
  }
  return is_half(first) && !asks_for_dtype ? first : undefined;
}

Datum narrow_result(Builder& builder, Arena& arena, const Datum& result, DType dtype) {
  return arena.map(result, [&](const Datum& leaf) {
    const bool wide = leaf.kind == OPW_TENSOR && value_of(builder, leaf)->type.dtype == f32;
    return wide ? in_dtype(builder, arena, leaf, dtype) : leaf;
  });
}

}  // namespace opweave::impl
