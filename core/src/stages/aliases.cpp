#include "stages/aliases.hpp"

#include <algorithm>
#include <ranges>

#include "support/text.hpp"

namespace opweave::core {
namespace {

bool is_complete(const std::optional<RecordedDims>& dims) {
  return dims && std::ranges::all_of(*dims, [](const std::optional<Sym>& dim) { return dim.has_value(); });
}

}  // namespace

Aliases::Aliases(Program& program) : program_(program) {}

std::size_t Aliases::tensor_of(SourceId id) {
  if (id >= tensor_of_.size() || tensor_of_[id] == none) define(id, source_datum(id));
  return tensor_of_[id];
}

void Aliases::define(SourceId id, Datum value) {
  if (id >= tensor_of_.size()) tensor_of_.resize(program_.values.size(), none);
  tensor_of_[id] = tensors_.size();
  tensors_.push_back({.value = value, .root = tensors_.size(), .home = nodes_});
}

void Aliases::define_view(SourceId id, SourceId base, View view) {
  const std::size_t parent = tensor_of(base);
  define(id, source_datum(id));
  Tensor& tensor = tensors_.back();
  tensor.base = parent;
  tensor.root = tensors_[parent].root;
  tensor.view = std::move(view);
  tensor.version = tensors_[tensor.root].version;
}

void Aliases::rename(SourceId id, const Datum& same) {
  const std::size_t tensor = same.kind == OPW_SOURCE ? tensor_of(id_of(same)) : tensors_.size();
  define(id, same);
  tensor_of_[id] = tensor;
}

Aliases::Tangle* Aliases::tangle_of(const Tensor& root) {
  std::size_t index = root.tangle;
  while (index != none && tangles_[index].merged_into != none) index = tangles_[index].merged_into;
  return index != none ? &tangles_[index] : nullptr;
}

void Aliases::entangle(SourceId a, SourceId b) {
  Tensor& older = tensors_[tensors_[tensor_of(b)].root];
  Tensor& newer = tensors_[tensors_[tensor_of(a)].root];
  if (older.tangle == none) {
    older.tangle = tangles_.size();
    tangles_.emplace_back();
  }
  Tangle* joined = tangle_of(older);
  const auto index = static_cast<std::size_t>(joined - tangles_.data());
  if (Tangle* other = tangle_of(newer); other != nullptr && other != joined) {
    // Counts of writes cannot be compared across tangles, so with any on either side all the others are in doubt.
    if (other->writes + joined->writes > 0) joined->writes += other->writes + 1;
    other->merged_into = index;
    older.tangle_writes = joined->writes;
  }
  newer.tangle = index;
  newer.tangle_writes = joined->writes;
}

const RecordedType& Aliases::type_of(const Datum& value) const {
  static const RecordedType unknown;
  return value.kind == OPW_SOURCE ? program_.values[id_of(value)].type : unknown;
}

std::vector<Datum> Aliases::add(std::string_view op, const std::vector<Datum>& arguments,
                                const std::vector<RecordedType>& results) {
  SourceNode node;
  node.op = op;
  if (cause_ != nullptr) {
    node.name = cause_->name;
    node.metadata = cause_->metadata;
  }
  for (const Datum& argument : arguments) node.arguments.push_back({{}, argument});
  for (const RecordedType& type : results)
    node.results.push_back(source_datum(program_.add_value({.name = std::string(node.name), .type = type})));
  return nodes_->emplace_back(std::move(node)).results;
}

Datum Aliases::replay(const View& view, const Datum& base, DType dtype) {
  SourceNode node = view.node;
  node.arguments.front().value = base;
  std::vector<Datum> values;
  for (Datum& result : node.results) {
    result = program_.arena->map(result, [&](const Datum& old) {
      if (old.kind != OPW_SOURCE) return old;
      SourceValue copy = program_.values[id_of(old)];
      if (dtype != undefined) copy.type.dtype = dtype;
      return values.emplace_back(source_datum(program_.add_value(std::move(copy))));
    });
  }
  nodes_->push_back(std::move(node));
  return values[view.result];
}

/// The view is its base, element for element.
bool Aliases::is_whole(const Tensor& tensor) const {
  const RecordedType& view = type_of(tensor.value);
  const RecordedType& base = type_of(tensors_[tensor.base].value);
  // A complex view may differ from its base by a conjugation that no type shows.
  return view.dtype == base.dtype && !is_complex(view.dtype) && is_complete(view.shape) && is_complete(view.strides) &&
         view.shape == base.shape && view.strides == base.strides && view.offset == base.offset;
}

Datum Aliases::current(std::size_t index) {
  const Tensor& root = tensors_[tensors_[index].root];
  if (const Tangle* tangle = tangle_of(root); tangle != nullptr && tangle->writes != root.tangle_writes) {
    throw UnclearWrite("it reads a tensor that an earlier write may or may not have changed");
  }
  std::vector<std::size_t> stale;
  for (std::size_t i = index; tensors_[i].version != root.version; i = tensors_[i].base) stale.push_back(i);
  Datum value = tensors_[stale.empty() ? index : tensors_[stale.back()].base].value;
  for (const std::size_t i : std::views::reverse(stale)) {
    Tensor& tensor = tensors_[i];
    if (!is_whole(tensor)) value = replay(tensor.view.value(), value, undefined);
    if (tensor.home != nodes_) continue;  // what a subgraph computes is not there outside it
    tensor.value = value;
    tensor.version = root.version;
  }
  return value;
}

Datum Aliases::read(const Datum& datum) {
  return program_.arena->map(
      datum, [&](const Datum& leaf) { return leaf.kind == OPW_SOURCE ? current(tensor_of(id_of(leaf))) : leaf; });
}

Datum Aliases::put_back(const std::vector<std::size_t>& chain, Datum value) {
  const std::size_t version = tensors_[tensors_[chain.front()].root].version + 1;
  current(tensors_[chain.front()].base);
  for (const std::size_t index : chain) {
    Tensor& tensor = tensors_[index];
    const bool whole = is_whole(tensor);
    tensor.value = value;
    tensor.version = version;
    if (whole) continue;
    const View& view = tensor.view.value();
    const Datum base = tensors_[tensor.base].value;
    std::vector<Datum> arguments{base, value};
    for (const Argument& argument : std::views::drop(view.node.arguments, 1)) arguments.push_back(argument.value);
    value = add(view.inverse, arguments, {type_of(base)}).front();
  }
  return value;
}

/// Takes the same views of a tensor of positions, to learn which of the root's elements the write reaches.
Datum Aliases::put_by_position(const std::vector<std::size_t>& chain, const Datum& value) {
  const Datum root = tensors_[tensors_[chain.front()].root].value;
  RecordedType type = type_of(root);
  const DType dtype = std::exchange(type.dtype, i64);
  Datum positions = add("weave::positions", {root}, {type}).front();
  for (const std::size_t index : std::views::reverse(chain)) {
    const Tensor& tensor = tensors_[index];
    if (type_of(tensor.value).dtype != dtype || is_complex(dtype)) {
      throw UnclearWrite(
          cat("it writes through ", tensor.view.value().node.op, ", which changes how the elements are read"));
    }
    if (!is_whole(tensor)) positions = replay(tensor.view.value(), positions, i64);
  }
  return add("weave::put", {root, positions, value}, {type_of(root)}).front();
}

void Aliases::write(SourceId id, const Datum& value) {
  const std::size_t index = tensor_of(id);
  Tensor& root = tensors_[tensors_[index].root];
  if (root.home != nodes_) throw UnclearWrite("it writes, inside a subgraph, to a tensor from outside it");
  std::vector<std::size_t> chain;
  for (std::size_t i = index; tensors_[i].base != none; i = tensors_[i].base) chain.push_back(i);
  const bool invertible = std::ranges::all_of(
      chain, [&](std::size_t i) { return is_whole(tensors_[i]) || !tensors_[i].view.value().inverse.empty(); });
  if (chain.empty()) {
    root.value = value;
  } else {
    root.value = invertible ? put_back(chain, value) : put_by_position(chain, value);
  }
  ++root.version;
  if (Tangle* tangle = tangle_of(root)) root.tangle_writes = ++tangle->writes;
}

std::optional<Datum> Aliases::written_value(SourceId id) {
  const std::size_t root = tensors_[tensor_of(id)].root;
  const Datum value = current(root);
  return tensors_[root].version > 0 ? std::optional(value) : std::nullopt;
}

}  // namespace opweave::core
