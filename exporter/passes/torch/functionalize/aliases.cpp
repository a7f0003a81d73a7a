#include "exporter/passes/torch/functionalize/aliases.hpp"

#include <algorithm>
#include <ranges>

#include "core/dispatch/host_operators.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

bool is_complete(const std::optional<RecordedDims>& dims) {
  return dims && std::ranges::all_of(*dims, [](const std::optional<Sym>& dim) { return dim.has_value(); });
}

}  // namespace

Aliases::Scope::Scope(Aliases& aliases, std::vector<SourceNode>& nodes)
    : aliases_(aliases), nodes_(&nodes), outer_nodes_(aliases.nodes_), outer_(aliases.scope_) {
  aliases.set_output(&nodes);
  aliases.scope_ = this;
}

Aliases::Scope::~Scope() {
  for (const auto& [root, value] : before_) {
    aliases_.tensors_[root].value = value;
    ++aliases_.tensors_[root].version;
  }
  aliases_.unfinished_.clear();
  aliases_.nodes_ = outer_nodes_;
  aliases_.scope_ = outer_;
}

Aliases::Aliases(Program& program, std::function<void(SourceNode&)> on_added)
    : program_(program), on_added_(std::move(on_added)) {}

void Aliases::set_output(std::vector<SourceNode>* nodes) {
  put_back_all();
  nodes_ = nodes;
}

std::size_t Aliases::tensor_of(SourceId id) {
  if (id >= tensor_of_.size() || tensor_of_[id] == none) define(id, source_datum(id));
  std::size_t& index = tensor_of_[id];
  while (tensors_[index].successor != none && tensors_[index].own_name != id) index = tensors_[index].successor;
  return index;
}

void Aliases::define(SourceId id, Datum value) {
  if (id >= tensor_of_.size()) tensor_of_.resize(program_.values.size(), none);
  tensor_of_[id] = tensors_.size();
  tensors_.push_back(
      {.value = value, .root = tensors_.size(), .home = nodes_, .original = value, .newest = tensors_.size()});
}

void Aliases::define_view(SourceId id, SourceId base, View view) {
  const std::size_t parent = tensor_of(base);
  define(id, source_datum(id));
  Tensor& tensor = tensors_.back();
  tensor.base = parent;
  tensor.root = tensors_[parent].root;
  tensor.invertible = tensors_[parent].invertible && !view.inverse.empty();
  tensor.unchecked = view.by_strides;
  if (view.is_base()) tensors_[parent].identical.push_back(tensors_.size() - 1);
  tensor.view = std::move(view);
  tensor.version = tensors_[tensor.root].version;
}

void Aliases::define_copy(SourceId id, SourceId base) {
  const std::size_t from = tensor_of(base);
  const std::array roots{tensors_[from].root, tensor_of(id)};
  // Outside a subgraph there is nothing to check it by.
  if (tensors_[roots.front()].home != nodes_) return may_alias(id, base, false);
  for (const std::size_t root : roots) unwritten_copies_[root].push_back(copies_.size());
  copies_.push_back({tensors_[from].value, source_datum(id), roots});
}

void Aliases::rename(SourceId id, const Datum& same) {
  const std::size_t tensor = same.kind == OPW_SOURCE ? tensor_of(id_of(same)) : tensors_.size();
  define(id, same);
  tensor_of_[id] = tensor;
}

void Aliases::redirect(SourceId id, SourceId other) {
  std::size_t from = tensor_of(id);
  while (tensors_[from].view && tensors_[from].view->is_base()) from = tensors_[from].base;
  const std::size_t to = tensor_of(other);
  if (tensors_[from].home != nodes_)
    throw UnclearWrite("inside a branch or a loop it changes the shape of a tensor from outside in place");
  for (std::vector<std::size_t> same{from}; !same.empty();) {
    const std::size_t index = same.back();
    same.pop_back();
    if (index == to) continue;
    tensors_[index].successor = to;
    std::ranges::copy(tensors_[index].identical, std::back_inserter(same));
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
  const auto set_of = [&](std::size_t root) {
    std::size_t& alias_set = tensors_[root].alias_sets.at(what);
    if (alias_set == none) {
      alias_set = alias_sets_.size();
      alias_sets_.push_back({{root}, {root}});
    }
    return alias_set;
  };
  std::size_t smaller = set_of(a);
  std::size_t larger = set_of(b);
  if (smaller == larger) return;
  if (alias_sets_[smaller].members.size() > alias_sets_[larger].members.size()) std::swap(smaller, larger);
  const MayAliasSet moved = std::exchange(alias_sets_[smaller], {});
  for (const std::size_t root : moved.members) tensors_[root].alias_sets.at(what) = larger;
  std::ranges::copy(moved.members, std::back_inserter(alias_sets_[larger].members));
  std::ranges::copy(moved.trusted, std::back_inserter(alias_sets_[larger].trusted));
}

void Aliases::may_alias(SourceId a, SourceId b, bool as_lists) {
  const std::size_t first = tensors_[tensor_of(a)].root;
  const std::size_t second = tensors_[tensor_of(b)].root;
  for (const Sharing what : {elements, items}) {
    if (what == items && !as_lists) continue;
    if (first != second && can_share(tensors_[first], what) && can_share(tensors_[second], what))
      join(first, second, what);
  }
}

void Aliases::cast_doubt(std::size_t root, Sharing what) {
  const std::size_t alias_set = tensors_[root].alias_sets.at(what);
  if (alias_set == none) return;
  for (const std::size_t other : std::exchange(alias_sets_[alias_set].trusted, {root}))
    tensors_[other].in_doubt |= other != root;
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

/// Its rule finds the recorded strides by the arguments' names.
void Aliases::add_check(std::string_view op, std::vector<Argument> arguments) {
  add(op, {arguments.front().value, arguments.back().value}, {});
  nodes_->back().arguments = std::move(arguments);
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

/// The capture saw no difference between the two, as between x[:, :512] and a shorter x.
bool Aliases::looks_like_base(const Tensor& view) const {
  const RecordedType& own = type_of(view.original);
  const RecordedType& base = type_of(tensors_[view.base].original);
  return is_complete(own.shape) && is_complete(own.strides) && own.shape == base.shape && own.strides == base.strides;
}

/// A write is about to pass through the view, so the views before it must leave no gaps that the capture did not see.
void Aliases::check_strides(Tensor& view) {
  if (!std::exchange(view.unchecked, false)) return;
  for (const Tensor* before = &tensors_[view.base]; before->view && !before->view->by_strides;
       before = &tensors_[before->base]) {
    if (!before->view->is_base() && looks_like_base(*before))
      add_check(host_operators::require_no_gaps,
                {{"view", before->original}, {"base", tensors_[before->base].original}});
  }
}

void Aliases::suspect_copies(std::size_t root) {
  for (std::vector<std::size_t> written{root}; !written.empty();) {
    const auto found = unwritten_copies_.extract(written.back());
    written.pop_back();
    if (!found) continue;
    for (const std::size_t copy : found.mapped()) {
      const auto& [first, second] = copies_[copy].roots;
      const std::size_t other = first == found.key() ? second : first;
      (other == root ? unwritten_copies_[found.key()] : suspect_copies_[other]).push_back(copy);
      if (other != root) written.push_back(other);  // it may be a copy, or have copies, itself
    }
  }
}

void Aliases::check_copies(std::size_t root) {
  const auto found = suspect_copies_.find(root);
  if (found == suspect_copies_.end()) return;
  for (const std::size_t index : found->second) {
    Copy& copy = copies_[index];
    if (!copy.checked) add_check(host_operators::require_copy, {{"base", copy.base}, {"result", copy.result}});
    copy.checked |= tensors_[root].home == nodes_;
  }
  if (tensors_[root].home == nodes_) suspect_copies_.erase(found);
}

Datum Aliases::current(std::size_t index) {
  const Tensor& root = tensors_[tensors_[index].root];
  if (root.in_doubt) {
    throw UnclearWrite("it reads a tensor that may share its memory with one that was written earlier");
  }
  std::vector<std::size_t> stale;
  std::size_t known = index;
  for (; !tensors_[known].behind && tensors_[known].version != root.version; known = tensors_[known].base)
    stale.push_back(known);
  if (tensors_[known].behind) put_back_until(known);
  Datum value = tensors_[known].value;
  for (const std::size_t i : std::views::reverse(stale)) {
    Tensor& tensor = tensors_[i];
    check_strides(tensor);
    if (!tensor.view.value().is_base()) value = replay(tensor.view.value(), value, undefined);
    if (tensor.home != nodes_) continue;  // what a subgraph computes is not there outside it
    tensor.value = value;
    tensor.version = root.version;
  }
  return value;
}

Datum Aliases::read(const Datum& datum) {
  return program_.arena->map(datum, [&](const Datum& leaf) {
    if (leaf.kind != OPW_SOURCE) return leaf;
    const std::size_t index = tensor_of(id_of(leaf));
    check_copies(tensors_[index].root);
    const Datum value = current(index);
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

bool Aliases::may_share(SourceId a, SourceId b) {
  const Tensor& first = tensors_[tensors_[tensor_of(a)].root];
  const Tensor& second = tensors_[tensors_[tensor_of(b)].root];
  return &first == &second ||
         (first.alias_sets[elements] != none && first.alias_sets[elements] == second.alias_sets[elements]);
}

/// `base` with the view's value in its place.
Datum Aliases::put_back(Tensor& view, const Datum& base) {
  const View& made = view.view.value();
  if (made.is_base()) return view.value;
  check_strides(view);
  std::vector<Datum> arguments{base, view.value};
  for (const Argument& argument : std::views::drop(made.node.arguments, 1)) arguments.push_back(argument.value);
  return add(made.inverse, arguments, {type_of(base)}).front();
}

/// Brings the last write up to a tensor that is behind.
void Aliases::put_back_until(std::size_t index) {
  Tensor& root = tensors_[tensors_[index].root];
  const SourceNode* reader = std::exchange(cause_, &unfinished_.at(root.root));
  for (; root.newest != index; root.newest = tensors_[root.newest].base) {
    Tensor& base = tensors_[tensors_[root.newest].base];
    base.value = put_back(tensors_[root.newest], base.value);
    base.version = root.version;
    base.behind = false;
  }
  cause_ = reader;
}

void Aliases::put_back_all() {
  for (const std::size_t root : std::views::keys(unfinished_)) put_back_until(root);
  unfinished_.clear();
}

/// The view is up to date, so the last write went to it or to a tensor that it is a view of.
void Aliases::write_later(std::size_t index, const Datum& value) {
  Tensor& root = tensors_[tensors_[index].root];
  for (std::size_t i = index; i != root.newest; i = tensors_[i].base) tensors_[tensors_[i].base].behind = true;
  root.newest = index;
  tensors_[index].value = value;
  tensors_[index].version = ++root.version;
  SourceNode& writer = unfinished_[root.root];
  if (cause_ == nullptr) return;
  writer.name = cause_->name;
  writer.metadata = cause_->metadata;
}

/// What the root holds once `value` is written to the view.
Datum Aliases::write_through(std::size_t index, Datum value) {
  const std::size_t root = tensors_[index].root;
  current(root);
  std::vector<std::size_t> chain;
  for (std::size_t i = index; i != root; i = tensors_[i].base) chain.push_back(i);
  if (!tensors_[index].invertible) return put_by_position(chain, value);
  for (const std::size_t i : chain) {
    const Datum base = current(tensors_[i].base);
    tensors_[i].value = value;
    tensors_[i].version = tensors_[root].version + 1;
    value = put_back(tensors_[i], base);
  }
  return value;
}

/// Takes the same views of a tensor of positions, to learn which of the root's elements the write reaches.
Datum Aliases::put_by_position(const std::vector<std::size_t>& chain, const Datum& value) {
  const Datum root = tensors_[tensors_[chain.front()].root].value;
  RecordedType type = type_of(root);
  const DType dtype = std::exchange(type.dtype, i64);
  Datum positions = add(host_operators::positions, {root}, {type}).front();
  for (const std::size_t index : std::views::reverse(chain)) {
    Tensor& tensor = tensors_[index];
    if (type_of(tensor.value).dtype != dtype || is_complex(dtype)) {
      throw UnclearWrite(
          cat("it writes through ", tensor.view.value().node.op, ", which changes how the elements are read"));
    }
    check_strides(tensor);
    if (!tensor.view.value().is_base()) positions = replay(tensor.view.value(), positions, i64);
  }
  return add(host_operators::put, {root, positions, value}, {type_of(root)}).front();
}

void Aliases::set(std::size_t root, const Datum& value) {
  Tensor& tensor = tensors_[root];
  if (tensor.home != nodes_) {
    if (scope_ == nullptr || scope_->nodes_ != nodes_)
      throw UnclearWrite("inside a branch or a loop it writes in place to a tensor from outside");
    scope_->before_.try_emplace(root, tensor.value);
  }
  tensor.value = value;
  ++tensor.version;
}

void Aliases::write(SourceId id, const Datum& value) {
  const std::size_t index = tensor_of(id);
  const std::size_t root = tensors_[index].root;
  if (index != root && tensors_[index].invertible && tensors_[root].home == nodes_) {
    current(index);
    write_later(index, value);
  } else {
    set(root, write_through(index, value));
  }
  cast_doubt(root, elements);
  suspect_copies(root);
}

void Aliases::write_list(SourceId id, const Datum& new_items) {
  const std::size_t index = tensor_of(id);
  if (tensors_[index].base != none) throw UnclearWrite("it changes a list of views whose length is dynamic");
  set(index, new_items);
  cast_doubt(index, items);
}

void Aliases::extend_list(SourceId id, Data more) {
  const std::size_t index = tensor_of(id);
  Datum list = current(index);
  std::vector<Datum>*& buffer = buffer_of_[index];
  // Earlier values of the list are shorter, and share the buffer's start.
  const bool fits = buffer != nullptr && buffer->data() == list.as.items && buffer->size() == list.count &&
                    buffer->capacity() >= list.count + more.size();
  if (!fits) {
    buffer = &buffers_.emplace_back();
    buffer->reserve(2 * (list.count + more.size()));
    std::ranges::copy(items_of(list), std::back_inserter(*buffer));
  }
  std::ranges::copy(more, std::back_inserter(*buffer));
  list.as.items = buffer->data();
  list.count = static_cast<std::uint32_t>(buffer->size());
  write_list(id, list);
}

void Aliases::hold(SourceId id, const Datum& value, const std::vector<SourceId>& possible_aliases) {
  std::vector<Datum> names;
  for (const Datum& item : items_of(value)) {
    const bool named = item.kind == OPW_SOURCE || is_container(item);
    names.push_back(named ? source_datum(new_name()) : item);
    if (named) hold(id_of(names.back()), item, possible_aliases);
  }
  set(tensor_of(id), is_container(value) ? program_.arena->container(value.kind, names) : value);
  for (const SourceId other : possible_aliases) may_alias(id, other, true);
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

bool Aliases::is_written(SourceId id) { return tensors_[tensors_[tensor_of(id)].root].version > 0; }

std::optional<Datum> Aliases::written_value(SourceId id) {
  const std::size_t root = tensors_[tensor_of(id)].root;
  const Datum value = current(root);
  return same(value, tensors_[root].original) ? std::nullopt : std::optional(value);
}

}  // namespace opweave::impl
