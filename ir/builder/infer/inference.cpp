#include "ir/builder/infer/inference.hpp"

#include "support/text.hpp"

namespace opweave::impl::infer {

const Dims* Inference::dims(std::size_t input) const {
  const Value* value = node.input(input);
  return value != nullptr && value->type.dims ? &*value->type.dims : nullptr;
}

const Dims& Inference::first(std::size_t least) const {
  const Dims& found = node.inputs[0]->type.dims.value();
  if (found.size() < least) fail(cat("needs a rank of at least ", least));
  return found;
}

Dims Inference::of_rank(std::size_t input, std::size_t rank) const {
  const Dims* found = dims(input);
  if (found == nullptr) return unknowns(rank);
  if (found->size() != rank) fail(cat("needs a rank of ", rank, " for input ", input));
  return *found;
}

std::optional<Dims> Inference::elements(std::size_t input) const {
  if (node.input(input) == nullptr) return std::nullopt;
  const Sym length = of_rank(input, 1).front();
  if (auto sizes = sizes_in(node.input(input))) return sizes;
  if (!length.known()) return std::nullopt;
  return unknowns(static_cast<std::size_t>(length.value()));
}

std::optional<Sym> Inference::element(std::size_t input) const {
  const auto sizes = sizes_in(node.input(input));
  if (!sizes || sizes->size() != 1) return std::nullopt;
  return sizes->front();
}

std::size_t Inference::axis(std::int64_t fallback, std::size_t rank) const {
  return axis_of(node, node.integer("axis", fallback), rank);
}

Dims Inference::unknowns(std::size_t count) const {
  Dims result(count);
  for (Sym& size : result) size = unknown();
  return result;
}

void Inference::note(SizeFact::Kind kind, Sym a, Formula::Op comparison, Sym b) const {
  if (facts != nullptr && a != b)
    facts->push_back({kind, {.op = comparison, .operands = {formula_of(a), formula_of(b)}}});
}

Sym Inference::up_to(Sym most) const {
  const Sym size = symbols.symbol({}, 0, most.highest());
  note(SizeFact::Kind::compared, size, Formula::Op::less_or_equal, most);
  return size;
}

void Inference::needs(Sym a, Formula::Op comparison, Sym b) const {
  // Once two such sizes share a symbol, the node does nothing and is dropped.
  const bool may_be_dropped = comparison == Formula::Op::equal && is_symbol(a) && is_symbol(b);
  note(may_be_dropped ? SizeFact::Kind::implied : SizeFact::Kind::enforced, a, comparison, b);
}

Sym Inference::same(Sym a, Sym b) const {
  if (a == b) return a;
  note(SizeFact::Kind::enforced, a, Formula::Op::equal, b);
  if (a.known() && b.known()) fail(cat("needs the sizes ", a.value(), " and ", b.value(), " to be equal"));
  const Atom* atom = a.known() ? nullptr : as_atom(a);
  const bool nameless = atom != nullptr && atom->kind == Atom::Kind::symbol && atom->name.empty();
  return b.known() || nameless ? b : a;
}

Sym Inference::broadcast(Sym a, Sym b) const {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  note(SizeFact::Kind::broadcast, a, Formula::Op::equal, b);
  return a.known() && b.known() ? same(a, b) : impl::broadcast(a, b);
}

Dims Inference::broadcast(const Dims& a, const Dims& b) const {
  const bool a_longer = a.size() >= b.size();
  Dims result = a_longer ? a : b;
  const std::size_t shared = a_longer ? b.size() : a.size();
  for (std::size_t i = 1; i <= shared; ++i) result[result.size() - i] = broadcast(a[a.size() - i], b[b.size() - i]);
  return result;
}

Type Inference::either(const Type& a, const Type& b) const {
  if (a.dtype != b.dtype || a.sequence != b.sequence) fail(cat("mixes ", to_text(a), " with ", to_text(b)));
  Type result = a;
  if (!result.dims || !b.dims || result.dims->size() != b.dims->size()) return {a.dtype, std::nullopt, a.sequence};
  for (std::size_t i = 0; i < b.dims->size(); ++i) {
    if ((*result.dims)[i] != (*b.dims)[i]) (*result.dims)[i] = unknown();
  }
  return result;
}

void Inference::set(Dims dims, std::size_t output) const {
  if (output >= node.outputs.size() || node.outputs[output] == nullptr) return;
  for (const Sym size : dims) {
    if (size.known() && size.value() < 0) fail(cat("would have a size of ", size.value()));
  }
  type(output).dims = std::move(dims);
}

void Inference::fail(std::string_view why) const {
  std::vector<std::string> types;
  for (const Value* input : node.inputs) types.push_back(input != nullptr ? to_text(input->type) : "none");
  throw PluginError(cat(node.op, "(", join(types, ", "), ") ", why));
}

const Handlers::Handler* Handlers::find(std::string_view op) const {
  const auto found = by_op_.find(op);
  return found != by_op_.end() ? &found->second : nullptr;
}

void Handlers::add(std::initializer_list<std::string_view> ops, Handler handler) {
  for (const std::string_view op : ops) by_op_.emplace(op, handler);
}

}  // namespace opweave::impl::infer
