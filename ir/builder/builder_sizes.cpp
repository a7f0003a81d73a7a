// How a symbolic size becomes a tensor: it is read from a shape that has it, or computed from sizes that can be.
#include <algorithm>

#include "ir/builder/builder.hpp"
#include "ir/builder/checks.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// At most one Add or Mul of plain symbols, which is cheaper than reading it from a shape.
bool is_one_step(const Expr& expr) {
  std::size_t operands = 0;
  for (const auto& [monomial, coefficient] : expr.terms) {
    operands += monomial.size() + (monomial.empty() || coefficient != 1 ? 1 : 0);
    for (const std::uint32_t index : monomial) {
      if (expr.pool->atom(index).kind != Atom::Kind::symbol) return false;
    }
  }
  return operands == 2;
}

}  // namespace

void Builder::provide(Sym size, Provider provider) {
  if (!size.known() && provider_of(size) == nullptr) providers_[size.expr()] = provider;
}

void Builder::provide_dims(Value* value) {
  if (!value->type.dims || value->type.sequence) return;
  for (std::size_t axis = 0; axis < value->type.dims->size(); ++axis) {
    provide((*value->type.dims)[axis], {value, static_cast<std::int64_t>(axis)});
  }
}

void Builder::shorten_dims(Value* value) {
  if (!value->type.dims || value->type.sequence) return;
  for (Sym& size : *value->type.dims) size = model_.symbols->shortened(size);
}

const Builder::Provider* Builder::provider_of(Sym size) const {
  const auto found = providers_.find(size.expr());
  return found != providers_.end() && in_scope(found->second.value) ? &found->second : nullptr;
}

void Builder::define(Sym symbol, Sym definition) { definitions_[symbol.expr()] = definition; }

bool Builder::can_compute(Sym size) const {
  if (size.known() || provider_of(size) != nullptr) return true;
  if (const Atom* atom = as_atom(size)) {
    if (atom->kind != Atom::Kind::symbol) return can_compute(atom->a) && can_compute(atom->b);
    const auto definition = definitions_.find(size.expr());
    return definition != definitions_.end() && can_compute(definition->second);
  }
  return std::ranges::all_of(size.expr()->terms, [&](const auto& term) {
    return std::ranges::all_of(term.first,
                               [&](std::uint32_t index) { return can_compute(model_.symbols->of_atom(index)); });
  });
}

Sym Builder::size_from(Value* value) {
  if (const std::optional<Dims> sizes = sizes_in(value); sizes && sizes->size() == 1) return sizes->front();
  if (value->is_constant() && value->data->numel() == 1) return value->data->integers().front();
  const Sym size = model_.symbols->symbol({}, -unbounded);
  provide(size, {value, -1});
  if (const std::optional<Formula> number = collects_facts() ? number_in(value) : std::nullopt)
    note({SizeFact::Kind::defined, {.op = Formula::Op::equal, .operands = {formula_of(size), *number}}});
  if (value->type.dtype == i64 && (value->rank() == 0 || value->type.dims == Dims{1})) value->sizes = Dims{size};
  return size;
}

Value* Builder::number(std::int64_t value, bool scalar) {
  return constant(tensor_of_integers(i64, scalar ? Shape{} : Shape{1}, {&value, 1}));
}

Value* Builder::scalar_of(Sym size) { return compute(size, true); }

Value* Builder::tensor_of(const Dims& sizes) {
  const auto numbers = [&](const Shape& values) {
    return constant(tensor_of_integers(i64, {static_cast<std::int64_t>(values.size())}, values));
  };
  if (const auto values = static_sizes(sizes)) return numbers(*values);
  for (const Sym size : sizes) {
    const Provider* provider = size.known() ? nullptr : provider_of(size);
    if (provider != nullptr && provider->value->type.dims == sizes) return op("Shape", {provider->value});
  }
  std::vector<Value*> pieces;
  for (std::size_t i = 0; i < sizes.size();) {
    Shape run;
    while (i < sizes.size() && sizes[i].known()) run.push_back(sizes[i++].value());
    pieces.push_back(run.empty() ? compute(sizes[i++], false) : numbers(run));
  }
  if (pieces.size() == 1) return pieces.front();
  Value* result = op("Concat", pieces, {{"axis", std::int64_t{0}}});
  if (result->graph == scopes_.back()) result->sizes = sizes;
  return result;
}

Value* Builder::compute(Sym size, bool scalar) {
  if (size.known()) return number(size.value(), scalar);
  const Provider* provider = provider_of(size);
  const Atom* atom = as_atom(size);
  const auto computable = [&](Sym symbol) { return can_compute(symbol); };
  Value* result = nullptr;
  if (provider != nullptr && !(is_one_step(*size.expr()) && std::ranges::all_of(symbols_in(size), computable))) {
    result = read(*provider, scalar);
  } else if (atom == nullptr) {
    result = compute_terms(*size.expr(), scalar);
  } else if (atom->kind != Atom::Kind::symbol) {
    result = compute_atom(*atom, scalar);
  } else if (const auto definition = definitions_.find(size.expr()); definition != definitions_.end()) {
    result = compute(definition->second, scalar);
  } else {
    throw Decline(cat("the size ", size.text(), " belongs to no tensor here"));
  }
  if (result->graph == scopes_.back()) result->sizes = Dims{size};
  return result;
}

Value* Builder::read(const Provider& provider, bool scalar) {
  const auto [value, axis] = provider;  // emitting may move the table that holds `provider`
  if (axis >= 0) return op("Gather", {op("Shape", {value}), number(axis, scalar)}, {{"axis", std::int64_t{0}}});
  return op("Reshape", {cast(value, i64), tensor_of(scalar ? Dims{} : Dims{1})});
}

Value* Builder::compute_terms(const Expr& expr, bool scalar) {
  Value* sum = nullptr;
  for (const auto& [monomial, coefficient] : expr.terms) {
    if (monomial.empty()) continue;
    const bool subtract = sum != nullptr && coefficient == -1;
    Value* term = coefficient == 1 || subtract ? nullptr : number(coefficient, scalar);
    for (const std::uint32_t index : monomial) {
      Value* factor = compute(expr.pool->of_atom(index), scalar);
      term = term != nullptr ? op("Mul", {factor, term}) : factor;
    }
    sum = sum != nullptr ? op(subtract ? "Sub" : "Add", {sum, term}) : term;
  }
  const auto constant = expr.terms.find({});
  return constant != expr.terms.end() ? op("Add", {sum, number(constant->second, scalar)}) : sum;
}

Value* Builder::compute_atom(const Atom& atom, bool scalar) {
  Value* a = compute(atom.a, scalar);
  Value* b = compute(atom.b, scalar);
  if (atom.kind == Atom::Kind::broadcast) return op("Where", {op("Equal", {a, number(1, scalar)}), b, a});
  if (atom.kind == Atom::Kind::min || atom.kind == Atom::Kind::max) {
    return op(atom.kind == Atom::Kind::min ? "Min" : "Max", {a, b});
  }
  // Div truncates, which is Python's floor only where nothing is negative. Mod has Python's sign.
  if (atom.kind == Atom::Kind::floor_div && atom.a.lowest() >= 0 && atom.b.lowest() >= 0) return op("Div", {a, b});
  Value* rest = op("Mod", {a, b}, {{"fmod", std::int64_t{0}}});
  return atom.kind == Atom::Kind::mod ? rest : op("Div", {op("Sub", {a, rest}), b});
}

}  // namespace opweave::impl
