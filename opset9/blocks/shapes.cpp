// The building blocks that change a tensor's shape, or the order of its axes.
#include "plugins/common/shapes.hpp"

namespace opweave::opset9::shapes_blocks {
namespace {

using namespace common;

bool may_be_zero(SymInt size) { return size.lowest() <= 0 && size.highest() >= 0; }

/// `shape` as Reshape reads it, with 0 (copy) and -1 for as many dynamic sizes as can be.
/// None if a size that is 0 at run time would be mistaken for a copy, or would leave the -1 undetermined.
std::optional<Sizes> spell(const Sizes& from, const Sizes& shape) {
  Sizes spelt = shape;
  std::optional<std::size_t> inferred;
  bool at_risk = false;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i].known()) continue;
    if (i < from.size() && shape[i].same_as(from[i])) {
      spelt[i] = 0;
    } else if (!at_risk) {
      inferred = i;
      at_risk = may_be_zero(shape[i]);
    }
  }
  if (!inferred) return spelt;
  if (std::ranges::count_if(shape, may_be_zero) > (at_risk ? 1 : 0)) {
    return at_risk ? std::nullopt : std::optional(spelt);
  }
  spelt[*inferred] = -1;
  return spelt;
}

/// The axes of size 1 that `longer` has beyond `shorter`, if that is all the difference.
std::optional<Ints> extra_unit_axes(const Sizes& shorter, const Sizes& longer) {
  Ints axes;
  std::size_t matched = 0;
  for (std::int64_t i = 0; i < std::ssize(longer); ++i) {
    if (matched < shorter.size() && longer[i].same_as(shorter[matched])) {
      ++matched;
    } else if (longer[i].is(1)) {
      axes.push_back(i);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

/// Whether `other` is 0 wherever `size` is, as 4*n is beside n, and n beside 4*n.
bool vanishes_with(SymInt size, SymInt other) {
  if (other.known()) return false;
  return (other / size * size).same_as(other) || ((size / other).known() && (size / other * other).same_as(size));
}

/// Without allowzero, a size of 0 copies the input's size at its position. Axes of 1 line the two shapes up so that
/// this is 0 too.
Value reshape_aligned(Context& cx, Value x, const Sizes& shape) {
  Ints added;
  Ints dropped;
  Sizes aligned;
  std::int64_t next = 0;
  for (const SymInt& size : shape) {
    if (may_be_zero(size)) {
      while (next < x.rank() && !vanishes_with(size, x.size(next))) ++next;
      if (next == x.rank())
        decline("below opset 14, Reshape cannot give a dynamic size that may be 0 here; try --opset 14");
      while (next + std::ssize(added) < std::ssize(aligned)) added.push_back(next + std::ssize(added));
      for (; std::ssize(aligned) < next + std::ssize(added); aligned.emplace_back(1))
        dropped.push_back(std::ssize(aligned));
      ++next;
    }
    aligned.push_back(size);
  }
  const Value reshaped = cx.op("Reshape", {weave::unsqueeze(cx, x, added), cx.ints(aligned)});
  return weave::squeeze(cx, cx.assume_shape(reshaped, aligned), dropped);
}

/// Or else an empty tensor is filled up until its sizes of 0 can be 1, which Expand then takes back to 0.
Value reshape_around_zeros(Context& cx, Value x, const Sizes& shape) {
  Sizes filled;
  for (const SymInt& size : shape) filled.push_back(max(size, 1));
  const Value filler = weave::full(cx, {max(product(filled) - product(shape), 0)}, 0, x.dtype());
  const Value elements = weave::concat(cx, {flatten(cx, x), filler}, 0);
  return cx.op("Expand", {cx.op("Reshape", {elements, cx.ints(filled)}), cx.ints(shape)});
}

Value reshape_literally(Context& cx, Value x, const Sizes& shape) {
  if (std::ranges::none_of(shape, may_be_zero)) return cx.op("Reshape", {x, cx.ints(shape)});
  return cx.op("Reshape", {x, cx.ints(shape)}, {{"allowzero", 1}});
}

Value reshape(Context& cx, Value x, const Sizes& wanted) {
  if (!x.has_rank()) return reshape_literally(cx, x, wanted);
  const Sizes from = x.shape();
  const Sizes shape = resolve(wanted, x.numel());
  if (same(from, shape)) return x;
  if (product(shape).is(0)) return weave::full(cx, shape, 0, x.dtype());
  const std::optional<Sizes> spelt = spell(from, shape);
  if (!spelt || !all_known(*spelt)) {
    if (const auto axes = extra_unit_axes(from, shape)) return weave::unsqueeze(cx, x, *axes);
    if (const auto axes = extra_unit_axes(shape, from)) return weave::squeeze(cx, x, *axes);
  }
  if (spelt) return cx.assume_shape(cx.op("Reshape", {x, cx.ints(*spelt)}), shape);
  const auto without_allowzero = [&] {
    return cx.either([&] { return reshape_aligned(cx, x, shape); }, [&] { return reshape_around_zeros(cx, x, shape); });
  };
  return cx.assume_shape(cx.either([&] { return reshape_literally(cx, x, shape); }, without_allowzero), shape);
}

Value squeeze(Context& cx, Value x, const Ints& axes) {
  return axes.empty() ? x : cx.op("Squeeze", {x}, {{"axes", sorted_axes(x, axes)}});
}

Value unsqueeze(Context& cx, Value x, const Ints& axes) {
  return axes.empty() ? x : cx.op("Unsqueeze", {x}, {{"axes", sorted_axes(x, axes, std::ssize(axes))}});
}

Value permute(Context& cx, Value x, Ints order) {
  for (std::int64_t& axis : order) axis = axis_of(axis, std::ssize(order));
  return std::ranges::is_sorted(order) ? x : cx.op("Transpose", {x}, {{"perm", order}});
}

Value move_axis(Context& cx, Value x, std::int64_t from, std::int64_t to) {
  if (x.axis(from) == x.axis(to)) return x;
  return weave::permute(cx, x, order_moving(x.rank(), {from}, {to}));
}

Value expand(Context& cx, Value x, Sizes shape) {
  if (!x.has_rank()) return cx.op("Expand", {x, cx.ints(shape)});
  const Sizes from = x.shape();
  const Sizes result = broadcast(from, shape);
  // A size that stays is written as 1, so that it need not be computed.
  for (std::size_t back = 1; back <= std::min(from.size(), shape.size()); ++back) {
    if (result[result.size() - back].same_as(from[from.size() - back])) shape[shape.size() - back] = 1;
  }
  if (std::ranges::all_of(shape, [](SymInt size) { return size.is(1); })) {
    return with_rank(cx, x, std::ssize(shape));
  }
  return cx.assume_shape(cx.op("Expand", {x, cx.ints(shape)}), result);
}

Value concat(Context& cx, Values parts, std::int64_t axis) {
  if (parts.empty()) decline("needs at least one tensor");
  const Value first = parts.front();
  if (axis < 0) axis = first.axis(axis);
  std::erase_if(parts, [&](Value part) { return part.has_rank() && part.size(axis).is(0); });
  if (parts.size() < 2) return parts.empty() ? first : parts.front();
  return cx.op("Concat", parts, {{"axis", axis}});
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::reshape(Tensor x, SymInt[] shape) -> Tensor").rule(since(9), reshape);
  pack.op("weave::squeeze(Tensor x, int[] axes) -> Tensor").rule(since(9), squeeze);
  pack.op("weave::unsqueeze(Tensor x, int[] axes) -> Tensor").rule(since(9), unsqueeze);
  pack.op("weave::permute(Tensor x, int[] order) -> Tensor").rule(since(9), permute);
  pack.op("weave::move_axis(Tensor x, int source, int destination) -> Tensor").rule(since(9), move_axis);
  pack.op("weave::expand(Tensor x, SymInt[] shape) -> Tensor").rule(since(9), expand);
  pack.op("weave::concat(Tensor[] parts, int axis) -> Tensor").rule(since(9), concat);
}

}  // namespace opweave::opset9::shapes_blocks
