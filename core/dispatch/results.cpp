#include "core/dispatch/results.hpp"

#include <algorithm>

#include "core/dispatch/operands.hpp"
#include "support/text.hpp"

namespace opweave::impl {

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

Sym RecordedSizes::adopt_size(const std::optional<Sym>& recorded, Sym own, bool fill_in, const std::string& name) {
  if (own.known()) {
    if (recorded && is_symbol(*recorded) && !translate(recorded)) bindings_[recorded->expr()->id] = own;
    return own;
  }
  if (is_symbol(own) && as_atom(own)->name.empty()) {
    names_.try_emplace(own.expr()->id, builder_.model().symbols->symbol(name, -unbounded));
  }
  if (const std::optional<Sym> assumed = translate(recorded)) {
    const auto not_inferred = [](Sym symbol) { return as_atom(symbol)->not_inferred; };
    return program_.types_are_proven || (fill_in && std::ranges::any_of(symbols_in(own), not_inferred)) ? *assumed
                                                                                                        : own;
  }
  // The first sight of a size that depends on the data
  if (recorded && is_symbol(*recorded)) bindings_[recorded->expr()->id] = own;
  return own;
}

void RecordedSizes::adopt_tensor(const RecordedType& recorded, const std::string& name, const Datum& result,
                                 bool fill_in) {
  if (result.kind != OPW_TENSOR && result.kind != OPW_COMPLEX_TENSOR) throw PluginError("its result is not a tensor");
  Value* value = value_of(builder_, result);
  Symbols& symbols = *builder_.model().symbols;
  const bool complex = result.kind == OPW_COMPLEX_TENSOR;
  const auto mismatch = [&] {
    return PluginError(cat("it gave ", complex ? "complex " : "", to_text(value->type), " where PyTorch has ",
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
    if (own.known() && shape[i] && shape[i]->known() && own != *shape[i] && !program_.sizes_were_fixed)
      throw mismatch();
    dims.push_back(adopt_size(shape[i], own, fill_in, own.known() ? "" : cat(name, ".shape[", i, ']')));
  }
  if (value->type.dims != dims) builder_.refine(value, std::move(dims));
}

Datum RecordedSizes::adopt(SourceId id, const Datum& result, bool fill_in) {
  return adopt(program_.values[id].type, program_.values[id].name, result, fill_in);
}

Datum RecordedSizes::adopt(const RecordedType& recorded, const std::string& name, const Datum& result, bool fill_in) {
  if (recorded.kind == OPW_TENSOR) adopt_tensor(recorded, name, result, fill_in);
  if (recorded.kind == OPW_NUMBER && !is_literal(result) && result.kind != OPW_NUMBER && result.kind != OPW_SIZE) {
    throw PluginError("its result is not a number");
  }
  if (recorded.kind != OPW_SIZE) return result;
  return size_datum(adopt_size(recorded.value, size_of(result, *builder_.model().symbols), false, name));
}

std::optional<Datum> RecordedSizes::placeholder(const RecordedType& recorded) {
  if (recorded.kind == OPW_NONE || (recorded.kind != OPW_SIZE && recorded.dtype == undefined)) return std::nullopt;
  Value* value = builder_.input(graph_type(translate(recorded), *builder_.model().symbols));
  if (recorded.kind != OPW_SIZE) {
    return adopt(recorded, {}, handle(is_complex(recorded.dtype) ? OPW_COMPLEX_TENSOR : recorded.kind, value->id),
                 false);
  }
  const std::optional<Sym> assumed = translate(recorded.value);
  return assumed ? size_datum(*assumed) : adopt(recorded, {}, size_datum(builder_.size_from(value)), false);
}

std::vector<std::pair<Sym, Sym>> RecordedSizes::recorded_and_true(SourceId id, const Datum& result) const {
  const RecordedType& recorded = program_.values[id].type;
  std::vector<std::pair<Sym, Sym>> pairs;
  const auto add = [&](const std::optional<Sym>& size, Sym own) {
    if (const std::optional<Sym> assumed = size == own ? size : translate(size)) pairs.emplace_back(*assumed, own);
  };
  if (result.kind == OPW_SIZE || result.kind == OPW_INT) add(recorded.value, size_of(result, *program_.symbols));
  if (!recorded.shape || (result.kind != OPW_TENSOR && result.kind != OPW_COMPLEX_TENSOR)) return pairs;
  const std::optional<Dims>& dims = builder_.model().values[id_of(result)].type.dims;
  for (std::size_t i = 0; dims && i < recorded.shape->size() && i < dims->size(); ++i)
    add((*recorded.shape)[i], (*dims)[i]);
  return pairs;
}

std::optional<std::string> RecordedSizes::text_of(const Formula& formula) const {
  const Formula named = replace(formula, names_);
  const auto has_name = [](Sym symbol) { return !as_atom(symbol)->name.empty(); };
  return std::ranges::all_of(symbols_in(named), has_name) ? std::optional(named.text()) : std::nullopt;
}

}  // namespace opweave::impl
