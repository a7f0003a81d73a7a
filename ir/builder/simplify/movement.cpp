// Identities of the operators that only move elements.
#include <algorithm>

#include "ir/builder/simplify/identities.hpp"

namespace opweave::impl {
namespace {

/// The axes of `longer` that hold the 1s which `shorter` lacks; none if the two differ in more.
std::optional<Shape> added_ones(const Dims& shorter, const Dims& longer) {
  Shape axes;
  auto next = shorter.begin();
  for (std::int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next != shorter.end() && *next == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.end() ? std::optional(axes) : std::nullopt;
}

Replacement with_axes(const LocalRewriteContext& cx, const std::string& op, Value* value, const Shape& axes) {
  if (cx.target.schema("", op)->inputs.size() == 1) return cx.propose(op, {value}, {{"axes", axes}});
  return cx.propose(op, {value, cx.integers(axes)});
}

/// `to` in Reshape's own terms, where 0 copies a size and -1 takes the rest.
std::optional<Shape> constant_shape(const Dims& from, const Dims& to) {
  Shape shape;
  bool copy_may_be_zero = false;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (to[i].known() && to[i] != 0) {
      shape.push_back(to[i].value());
    } else if (i < from.size() && from[i] == to[i]) {
      shape.push_back(0);
      copy_may_be_zero = copy_may_be_zero || to[i].lowest() <= 0;
    } else if (to[i] == 0) {
      return std::nullopt;
    } else {
      shape.push_back(-1);
    }
  }
  // Beside a size of 0, the rest could be anything.
  if (std::ranges::count(shape, -1) > (copy_may_be_zero ? 0 : 1)) return std::nullopt;
  return shape;
}

/// Whether a Reshape's shape operand means the same for `source` as for its own input.
bool can_read(const Node& reshape, const Value& source) {
  if (reshape.integer("allowzero", 0) != 0) return true;
  const auto shape = sizes_in(reshape.inputs[1]);
  const auto& own = reshape.inputs[0]->type.dims;
  if (!shape || !own || !source.type.dims) return false;
  for (std::size_t i = 0; i < shape->size(); ++i) {
    const Sym size = (*shape)[i];
    if (size.lowest() > 0 || size == -1) continue;
    if (i >= source.type.dims->size()) return false;
    const Sym copied = (*source.type.dims)[i];
    if ((i >= own->size() || copied != (*own)[i]) && (size.known() || copied != size)) return false;
  }
  return true;
}

/// Whether a Transpose moves only axes of size 1.
bool keeps_order(const Node& transpose) {
  const auto& dims = transpose.inputs[0]->type.dims;
  if (!dims) return false;
  Shape order = order_of(transpose);
  std::erase_if(order, [&](std::int64_t axis) { return (*dims)[axis] == 1; });
  return std::ranges::is_sorted(order);
}

/// The value that has the same elements in the same order, one node earlier. Null if there is none.
Value* before_reshape(const Value* value) {
  const Node* producer = value->producer;
  if (producer == nullptr) return nullptr;
  return is_reshape(*producer) || (producer->is("Transpose") && keeps_order(*producer)) ? producer->inputs[0] : nullptr;
}

Replacement reshape(const LocalRewriteContext& cx) {
  const Node& node = cx.node;
  if (Replacement same = cx.keep(node.inputs[0])) return same;
  if (Value* source = before_reshape(node.inputs[0])) {
    // Steps that could not merge one by one may still cancel as a whole.
    Value* earlier = before_reshape(source);
    if (Replacement merged = earlier != nullptr ? cx.reshaping(earlier) : Replacement{}) return merged;
    if (Replacement merged = cx.reshaping(source)) return merged;
    if (node.op == "Reshape" && can_read(node, *source)) return cx.reading({source, node.inputs[1]});
  }
  return node.op == "Reshape" && !node.inputs[1]->is_constant() ? cx.reshaping(node.inputs[0]) : Replacement{};
}

Replacement transpose(const LocalRewriteContext& cx) {
  Value* input = cx.node.inputs[0];
  if (input->rank() < 0) return {};
  Shape order = order_of(cx.node);
  if (std::ranges::is_sorted(order)) return {input};
  if (const Node* inner = made_by(input, "Transpose")) {
    const Shape first = order_of(*inner);
    for (std::int64_t& axis : order) axis = first[axis];
    if (std::ranges::is_sorted(order)) return {inner->inputs[0]};
    return cx.propose("Transpose", {inner->inputs[0]}, {{"perm", order}});
  }
  if (!keeps_order(cx.node)) return {};
  Value* source = before_reshape(input);
  return source != nullptr ? cx.reshaping(source) : cx.keep(input);
}

Replacement expand(const LocalRewriteContext& cx) {
  Value* input = cx.node.inputs[0];
  if (Replacement same = cx.keep(input)) return same;
  if (!input->type.dims || !cx.type().dims) return {};
  if (const Node* inner = made_by(input, "Expand"); inner != nullptr && sizes_in(cx.node.inputs[1]) == cx.type().dims) {
    return cx.reading({inner->inputs[0], cx.node.inputs[1]});
  }
  const auto ones = added_ones(*input->type.dims, *cx.type().dims);
  return ones && ones->back() == std::ssize(*ones) - 1 ? cx.reshaping(input) : Replacement{};
}

Value* joined(const LocalRewriteContext& cx, const Value* a, const Value* b) {
  Shape values = a->data->integers();
  for (const std::int64_t value : b->data->integers()) values.push_back(value);
  return cx.integers(values);
}

/// Two slices with constant bounds along different axes are one.
Replacement merged_slices(const LocalRewriteContext& cx, const Node& inner, const std::vector<Cut>& outer_cuts) {
  const Node& outer = cx.node;
  const auto is_plain = [](const Node& slice) {
    return slice.input(3) != nullptr && std::all_of(slice.inputs.begin() + 1, slice.inputs.end(),
                                                    [](const Value* input) { return input->is_constant(); });
  };
  if (!is_plain(inner) || !is_plain(outer) || inner.inputs[0]->rank() < 0) return {};
  const std::vector<Cut> inner_cuts = cuts_of(inner).value_or(std::vector<Cut>{});
  Shape steps;
  for (const auto* cuts : {&inner_cuts, &outer_cuts}) {
    for (const Cut& cut : *cuts) steps.push_back(cut.step);
  }
  for (const Cut& cut : inner_cuts) {
    if (std::ranges::count(outer_cuts, cut.axis, &Cut::axis) > 0) return {};
  }
  std::vector<Value*> inputs{inner.inputs[0]};
  for (std::size_t i = 1; i < 4; ++i) inputs.push_back(joined(cx, inner.inputs[i], outer.inputs[i]));
  inputs.push_back(cx.integers(steps));
  return cx.reading(std::move(inputs));
}

Replacement slice(const LocalRewriteContext& cx) {
  Value* input = cx.node.inputs[0];
  const auto cuts = input->rank() >= 0 ? cuts_of(cx.node) : std::nullopt;
  if (!cuts) return {};
  const auto keeps_all = [&](const Cut& cut) {
    const Sym length = (*input->type.dims)[cut.axis];
    return cut.count == length && (cut.step > 0 || length.highest() <= 1);
  };
  if (std::ranges::all_of(*cuts, keeps_all)) return {input};
  const Node* inner = made_by(input, "Slice");
  return inner != nullptr ? merged_slices(cx, *inner, *cuts) : Replacement{};
}

Replacement pad(const LocalRewriteContext& cx) {
  Value* input = cx.node.inputs[0];
  const auto pads = input->rank() >= 0 ? pads_of(cx.node) : std::nullopt;
  return {pads && std::ranges::all_of(*pads, [](Sym amount) { return amount == 0; }) ? input : nullptr};
}

Replacement concat(const LocalRewriteContext& cx) {
  const Node& node = cx.node;
  std::vector<Value*> parts = node.inputs;
  std::erase_if(parts, [&](const Value* part) {
    return part->type.dims && (*part->type.dims)[axis_of(node, node.integer("axis", 0), part->type.dims->size())] == 0;
  });
  if (parts.size() <= 1) return {parts.empty() ? node.inputs[0] : parts[0]};
  return parts.size() < node.inputs.size() ? cx.reading(std::move(parts)) : Replacement{};
}

/// Whether the elements of `indices` are 0, 1 ... count - 1.
bool counts_to(const Value* indices, Sym count) {
  if (!indices->type.dims || product(*indices->type.dims) != count) return false;
  while (const Value* source = before_reshape(indices)) indices = source;
  if (const Node* range = made_by(indices, "Range")) {
    return only_element(range->inputs[0]) == 0.0 && only_element(range->inputs[2]) == 1.0;
  }
  const auto sizes = sizes_in(indices);
  if (!sizes) return false;
  for (std::int64_t i = 0; i < std::ssize(*sizes); ++i) {
    if ((*sizes)[i] != i) return false;
  }
  return true;
}

Replacement gather(const LocalRewriteContext& cx) {
  Value* data = cx.node.inputs[0];
  if (data->rank() < 0) return {};
  const Sym length = (*data->type.dims)[axis_of(cx.node, cx.node.integer("axis", 0), data->type.dims->size())];
  return counts_to(cx.node.inputs[1], length) ? cx.reshaping(data) : Replacement{};
}

}  // namespace

Replacement LocalRewriteContext::reshaping(Value* value) const {
  if (!type().dims || !value->type.dims) return {};
  const Dims& from = *value->type.dims;
  const Dims& to = *type().dims;
  if (from == to) return {value};
  Replacement result;
  if (const auto added = added_ones(from, to)) result = with_axes(*this, "Unsqueeze", value, *added);
  if (const auto dropped = added_ones(to, from)) result = with_axes(*this, "Squeeze", value, *dropped);
  if (result) return result;
  const auto shape = constant_shape(from, to);
  return shape ? propose("Reshape", {value, integers(*shape)}) : Replacement{};
}

Replacement simplified_movement(const LocalRewriteContext& cx) {
  const std::string& op = cx.node.op;
  if (is_reshape(cx.node)) return reshape(cx);
  if (op == "Transpose") return transpose(cx);
  if (op == "Expand") return expand(cx);
  if (op == "Slice") return slice(cx);
  if (op == "Pad") return pad(cx);
  if (op == "Concat") return concat(cx);
  if (op == "Gather") return gather(cx);
  if (op == "Tile") return cx.keep(cx.node.inputs[0]);
  return {op == "Split" ? cx.node.inputs[0] : nullptr};
}

}  // namespace opweave::impl
