#include "lower/results.hpp"

#include "lower/operands.hpp"
#include "support/text.hpp"

namespace opweave::core {

std::optional<Sym> RecordedSizes::translate(const std::optional<Sym>& recorded) const {
  const std::optional<Sym> size = recorded ? substitute(*recorded, bindings_) : std::nullopt;
  return size && builder_.can_compute(*size) ? size : std::nullopt;
}

RecordedType RecordedSizes::translate(RecordedType recorded) const {
  for (std::optional<RecordedDims>* dims : {&recorded.shape, &recorded.strides}) {
    if (!*dims) continue;
    for (std::optional<Sym>& dim : **dims) dim = translate(dim);
  }
  recorded.offset = translate(recorded.offset);
  recorded.value = translate(recorded.value);
  return recorded;
}

Sym RecordedSizes::adopt_size(const std::optional<Sym>& recorded, Sym own) {
  if (const std::optional<Sym> proven = translate(recorded)) return own.known() ? own : *proven;
  const Atom* symbol = recorded ? as_atom(*recorded) : nullptr;
  if (symbol == nullptr || symbol->kind != Atom::Kind::symbol) return own;
  // The first sight of a size that depends on data. Unless more is known of it, it keeps its recorded name and range.
  const Atom* own_symbol = as_atom(own);
  if (own_symbol != nullptr && own_symbol->kind == Atom::Kind::symbol && own_symbol->name.empty()) {
    builder_.define(*recorded, own);
    own = *recorded;
  }
  return bindings_[recorded->expr()->id] = own;
}

void RecordedSizes::adopt_tensor(const RecordedType& recorded, const Datum& result) {
  if (result.kind != OPW_TENSOR && result.kind != OPW_COMPLEX_TENSOR) throw Fault("its result is not a tensor");
  Value* value = value_of(builder_, result);
  Symbols& symbols = *builder_.model().symbols;
  const bool complex = result.kind == OPW_COMPLEX_TENSOR;
  const auto mismatch = [&] {
    return Fault(cat("it gave ", complex ? "complex " : "", to_text(value->type), " where PyTorch has ",
                     is_complex(recorded.dtype) ? "complex " : "", to_text(graph_type(recorded, symbols))));
  };
  if (recorded.dtype != undefined &&
      (value->type.dtype != real_of(recorded.dtype) || complex != is_complex(recorded.dtype)))
    throw mismatch();
  if (!recorded.shape) return;
  RecordedDims shape = *recorded.shape;
  if (complex) shape.emplace_back(2);
  if (value->type.dims && value->type.dims->size() != shape.size()) throw mismatch();
  Dims dims;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Sym own = value->type.dims ? (*value->type.dims)[i] : symbols.unknown();
    if (own.known() && shape[i] && shape[i]->known() && own != *shape[i]) throw mismatch();
    dims.push_back(adopt_size(shape[i], own));
  }
  if (value->type.dims != dims) builder_.refine(value, std::move(dims));
}

Datum RecordedSizes::adopt(const RecordedType& recorded, const Datum& result) {
  if (recorded.kind == OPW_TENSOR) adopt_tensor(recorded, result);
  if (recorded.kind == OPW_NUMBER && !is_literal(result) && result.kind != OPW_NUMBER && result.kind != OPW_SIZE) {
    throw Fault("its result is not a number");
  }
  if (recorded.kind != OPW_SIZE) return result;
  return size_datum(adopt_size(recorded.value, size_of(result, *builder_.model().symbols)));
}

std::optional<Datum> RecordedSizes::placeholder(const RecordedType& recorded) {
  if (recorded.kind == OPW_NONE || (recorded.kind != OPW_SIZE && recorded.dtype == undefined)) return std::nullopt;
  Value* value = builder_.input(graph_type(translate(recorded), *builder_.model().symbols));
  if (recorded.kind == OPW_SIZE) return adopt(recorded, size_datum(builder_.size_from(value)));
  return adopt(recorded, handle(is_complex(recorded.dtype) ? OPW_COMPLEX_TENSOR : recorded.kind, value->id));
}

}  // namespace opweave::core
