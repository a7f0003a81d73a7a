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

Aliases::Scope::Scope(Aliases& aliases, std::vector<SourceNode>& nodes)
    : aliases_(aliases),
      nodes_(&nodes),
      outer_nodes_(std::exchange(aliases.nodes_, &nodes)),
      outer_(std::exchange(aliases.scope_, this)) {}

Aliases::Scope::~Scope() {
  for (const auto& [root, value] : before_) {
    aliases_.tensors_[root].value = value;
    ++aliases_.tensors_[root].version;
  }
  aliases_.nodes_ = outer_nodes_;
  aliases_.scope_ = outer_;
}

Aliases::Aliases(Program& program, std::function<void(SourceNode&)> on_added)
    : program_(program), on_added_(std::move(on_added)) {}

std::size_t Aliases::tensor_of(SourceId id) {
  if (id >= tensor_of_.size() || tensor_of_[id] == none) define(id, source_datum(id));
  return tensor_of_[id];
}

void Aliases::define(SourceId id, Datum value) {
  if (id >= tensor_of_.size()) tensor_of_.resize(program_.values.size(), none);
  tensor_of_[id] = tensors_.size();
  tensors_.push_back({.value = value, .root = tensors_.size(), .home = nodes_, .original = value});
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

void Aliases::redirect(SourceId id, SourceId other) {
  const std::size_t from = tensor_of(id);
  const std::size_t to = tensor_of(other);
  if (tensors_[from].home != nodes_) throw UnclearWrite("it reshapes, inside a subgraph, a tensor from outside it");
  for (SourceId name = 0; name < tensor_of_.size(); ++name) {
    if (tensor_of_[name] == from && name != tensors_[from].own_name) tensor_of_[name] = to;
  }
}

SourceId Aliases::new_name() {
  const SourceId id = program_.add_value({});
  define(id, {});
  return id;
}

bool Aliases::can_share(const Tensor& root, Sharing what) const {
  if (root.value.kind != OPW_SOURCE) return what == items && is_container(root.value);
  const opw_kind kind = type_of(root.value).kind;
  return kind == OPW_SEQUENCE || (what == elements && kind != OPW_SIZE && kind != OPW_NUMBER);
}

void Aliases::join(std::size_t a, std::size_t b, Sharing what) {
  const auto tangle_of = [&](std::size_t root) {
    std::size_t& tangle = tensors_[root].tangles.at(what);
    if (tangle == none) {
      tangle = tangles_.size();
      tangles_.push_back({root});
    }
    return tangle;
  };
  std::size_t smaller = tangle_of(a);
  std::size_t larger = tangle_of(b);
  if (smaller == larger) return;
  if (tangles_[smaller].size() > tangles_[larger].size()) std::swap(smaller, larger);
  for (const std::size_t root : std::exchange(tangles_[smaller], {})) {
    tensors_[root].tangles.at(what) = larger;
    tangles_[larger].push_back(root);
  }
}

void Aliases::entangle(SourceId a, SourceId b, bool as_lists) {
  const std::size_t first = tensors_[tensor_of(a)].root;
  const std::size_t second = tensors_[tensor_of(b)].root;
  for (const Sharing what : {elements, items}) {
    if (what == items && !as_lists) continue;
    if (first != second && can_share(tensors_[first], what) && can_share(tensors_[second], what))
      join(first, second, what);
  }
}

void Aliases::cast_doubt(std::size_t root, Sharing what) {
  const std::size_t tangle = tensors_[root].tangles.at(what);
  if (tangle == none) return;
  for (const std::size_t other : tangles_[tangle]) tensors_[other].in_doubt |= other != root;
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
  on_added_(node);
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
  on_added_(node);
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
  if (root.in_doubt) {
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
  return program_.arena->map(datum, [&](const Datum& leaf) {
    const Datum value = leaf.kind == OPW_SOURCE ? current(tensor_of(id_of(leaf))) : leaf;
    return is_container(value) ? read(value) : value;
  });
}

Datum Aliases::known(const Datum& name, bool lists) {
  if (name.kind != OPW_SOURCE) return name;
  const std::size_t index = tensor_of(id_of(name));
  const Datum& value = tensors_[index].value;
  return value.kind == OPW_SOURCE || (is_container(value) && !lists) ? name : current(index);
}

std::vector<SourceId> Aliases::names_in(const Datum& datum) {
  std::vector<SourceId> names;
  const auto add_name = [&](SourceId id) { names.push_back(id); };
  for_each_source(datum, add_name);
  for (std::size_t i = 0; i < names.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows
    if (const Datum value = tensors_[tensor_of(names[i])].value; is_container(value)) for_each_source(value, add_name);
  }
  return names;
}

bool Aliases::are_one(const Datum& a, const Datum& b) {
  return a.kind == OPW_SOURCE && b.kind == OPW_SOURCE && tensor_of(id_of(a)) == tensor_of(id_of(b));
}

Datum Aliases::put_back(const std::vector<std::size_t>& chain, Datum value) {
  const std::size_t version = tensors_[tensors_[chain.front()].root].version + 1;
  for (const std::size_t index : chain) {
    Tensor& tensor = tensors_[index];
    const bool whole = is_whole(tensor);
    tensor.value = value;
    tensor.version = version;
    if (whole) continue;
    const View& view = tensor.view.value();
    const Datum base = current(tensor.base);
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

void Aliases::set(std::size_t root, const Datum& value) {
  Tensor& tensor = tensors_[root];
  if (tensor.home != nodes_) {
    if (scope_ == nullptr || scope_->nodes_ != nodes_)
      throw UnclearWrite("it writes, inside a subgraph, to a tensor from outside it");
    scope_->before_.try_emplace(root, tensor.value);
  }
  tensor.value = value;
  ++tensor.version;
}

void Aliases::write(SourceId id, const Datum& value) {
  const std::size_t index = tensor_of(id);
  std::vector<std::size_t> chain;
  for (std::size_t i = index; tensors_[i].base != none; i = tensors_[i].base) chain.push_back(i);
  const bool invertible = std::ranges::all_of(
      chain, [&](std::size_t i) { return is_whole(tensors_[i]) || !tensors_[i].view.value().inverse.empty(); });
  Datum whole = value;
  if (!chain.empty()) whole = invertible ? put_back(chain, value) : put_by_position(chain, value);
  set(tensors_[index].root, whole);
  cast_doubt(tensors_[index].root, elements);
}

void Aliases::write_list(SourceId id, const Datum& new_items) {
  const std::size_t index = tensor_of(id);
  if (tensors_[index].base != none) throw UnclearWrite("it changes a list of views whose length is open");
  set(index, new_items);
  cast_doubt(index, items);
}

void Aliases::hold(SourceId id, const Datum& value, const std::vector<SourceId>& kin) {
  std::vector<Datum> names;
  for (const Datum& item : items_of(value)) {
    const bool named = item.kind == OPW_SOURCE || is_container(item);
    names.push_back(named ? source_datum(new_name()) : item);
    if (named) hold(id_of(names.back()), item, kin);
  }
  set(tensor_of(id), is_container(value) ? program_.arena->container(value.kind, names) : value);
  for (const SourceId other : kin) entangle(id, other, true);
}

std::vector<SourceId> Aliases::written_from_inside() {
  std::vector<SourceId> names;
  for (const auto& [root, before] : scope_->before_) {
    if (tensors_[root].own_name == none) {
      tensors_[root].own_name = new_name();
      tensor_of_[tensors_[root].own_name] = root;
    }
    names.push_back(tensors_[root].own_name);
  }
  return names;
}

std::optional<Datum> Aliases::written_value(SourceId id) {
  const std::size_t root = tensors_[tensor_of(id)].root;
  const Datum value = current(root);
  return same(value, tensors_[root].original) ? std::nullopt : std::optional(value);
}

}  // namespace opweave::core
