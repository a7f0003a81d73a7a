// What the rules that move data share: arithmetic on shapes and positions.
#pragma once

#include <numeric>
#include <opweave/weave.hpp>

namespace opweave::common {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

inline bool all_known(const Sizes& sizes) { return std::ranges::all_of(sizes, &SymInt::known); }

/// Proven equal.
inline bool same(const Sizes& a, const Sizes& b) { return std::ranges::equal(a, b, &SymInt::same_as); }

/// The sizes from `from` up to `to`.
inline Sizes part(const Sizes& sizes, std::int64_t from, std::int64_t to = weave::to_end) {
  to = std::min<std::int64_t>(to, std::ssize(sizes));
  return {sizes.begin() + std::min(from, to), sizes.begin() + to};
}

/// The lists one after the other.
template <class T = SymInt>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second, const std::vector<T>& third = {},
                      const std::vector<T>& fourth = {}) {
  for (const std::vector<T>* more : {&second, &third, &fourth}) first.insert(first.end(), more->begin(), more->end());
  return first;
}

inline Value sum_over(Context& cx, Value x, const Ints& axes, bool keepdim = false) {
  return weave::reduce(cx, "ReduceSum", x, axes, keepdim);
}

/// The shape of `x`, with `sizes` in place of one axis.
inline Sizes shape_with(Value x, std::int64_t axis, const Sizes& sizes) {
  const Sizes shape = x.shape();
  return joined(part(shape, 0, x.axis(axis)), sizes, part(shape, x.axis(axis) + 1));
}

/// `shape` with its -1 worked out.
inline Sizes resolve(Sizes shape, SymInt numel) {
  const auto inferred = std::ranges::find_if(shape, [](SymInt size) { return size.is(-1); });
  if (inferred != shape.end()) {
    *inferred = 1;
    *inferred = numel / product(shape);
  }
  return shape;
}

/// from, from + 1 ... to - 1.
inline Ints count_up(std::int64_t from, std::int64_t to) {
  Ints result(std::max<std::int64_t>(to - from, 0));
  std::iota(result.begin(), result.end(), from);
  return result;
}

/// `axis` counted from the front of `rank` axes.
inline std::int64_t axis_of(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) decline("dimension " + std::to_string(axis) + " is out of range");
  return axis < 0 ? axis + rank : axis;
}

/// Axes of `x` with `added` more, in order and counted from the front. Only a negative one needs the rank.
inline Ints sorted_axes(Value x, Ints axes, std::int64_t added = 0) {
  for (std::int64_t& axis : axes) axis = axis < 0 ? axis_of(axis, x.rank() + added) : axis;
  std::ranges::sort(axes);
  return axes;
}

/// The permutation that undoes `order`.
inline Ints inverse_of(const Ints& order) {
  Ints inverse(order.size());
  for (std::int64_t i = 0; i < std::ssize(order); ++i) inverse[axis_of(order[i], std::ssize(order))] = i;
  return inverse;
}

/// The permutation of `rank` axes that takes each of `from` to its place in `to`, and keeps the rest in order.
inline Ints order_moving(std::int64_t rank, const Ints& from, const Ints& to) {
  if (from.size() != to.size()) decline("needs one destination for each axis");
  Ints order(rank, -1);
  Ints rest = count_up(0, rank);
  for (std::size_t i = 0; i < from.size(); ++i) {
    std::int64_t& place = order[axis_of(to[i], rank)];
    if (place >= 0 || std::erase(rest, axis_of(from[i], rank)) == 0) decline("a dimension is named twice");
    place = axis_of(from[i], rank);
  }
  auto next = rest.begin();
  for (std::int64_t& axis : order) axis = axis < 0 ? *next++ : axis;
  return order;
}

/// Row-major strides.
inline Sizes strides_of(const Sizes& shape) {
  Sizes strides(shape.size(), 1);
  for (std::int64_t i = std::ssize(shape) - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

/// The shape that both broadcast to.
inline Sizes broadcast(Sizes a, Sizes b) {
  if (a.size() < b.size()) std::swap(a, b);
  for (std::size_t i = 0; i < b.size(); ++i) {
    SymInt& size = a[a.size() - b.size() + i];
    size = broadcast(size, b[i]);
  }
  return a;
}

/// A position that counts from the end if it is negative.
inline SymInt wrap_position(SymInt position, SymInt length) {
  if (position.lowest() >= 0) return position;
  if (position.highest() < 0) return position + length;
  return position + min(max(-position, 0), 1) * length;
}

/// What Python's [start:end:step] takes of `length` elements.
struct Span {
  SymInt first;
  SymInt count;
  /// The same bounds, as numbers wherever counting from the end allows it.
  SymInt start;
  SymInt end;

  Span(SymInt length, SymInt from, SymInt to, SymInt step)
      : first(clamp(from, length)),
        count(ceil_div(distance(from, to, length), step)),
        start(plainest(from, length)),
        end(plainest(to, length)) {}

 private:
  static constexpr std::int64_t beyond_any_size = std::int64_t{1} << 62;

  static SymInt clamp(SymInt bound, SymInt length) {
    if (bound.lowest() >= beyond_any_size) return length;
    if (bound.highest() <= -beyond_any_size) return 0;
    if (bound.highest() < 0) return max(bound + length, 0);
    return min(max(wrap_position(bound, length), 0), length);
  }
  /// Each form names the length once where it can, so that a chain of slices keeps a short formula.
  static SymInt distance(SymInt from, SymInt to, SymInt length) {
    const bool to_the_end = to.lowest() >= beyond_any_size;
    const bool to_from_end = to.highest() < 0 && to.lowest() > -beyond_any_size;
    if (from.highest() < 0 && from.lowest() > -beyond_any_size && (to_the_end || to_from_end)) {
      return to_the_end ? min(length, -from) : max(min(length, -from) + to, 0);
    }
    const SymInt start = from.lowest() >= 0 && from.lowest() < beyond_any_size ? from : clamp(from, length);
    return max((to_from_end ? length + to : clamp(to, length)) - start, 0);
  }
  static SymInt plainest(SymInt bound, SymInt length) {
    if (bound.known()) return bound;
    const SymInt from_end = bound - length;
    if (from_end.lowest() >= 0) return weave::to_end;
    return bound.lowest() >= 0 && from_end.known() ? from_end : bound;
  }
};

/// Tells which comparisons PyTorch makes to find a slice's size.
inline void compares_bounds(Context& cx, SymInt length, SymInt from, SymInt to) {
  for (const SymInt bound : {from, to}) {
    if (bound.known() && (*bound == weave::to_end || *bound <= -weave::to_end)) continue;
    cx.compares(0, "<=", bound);
    if (bound.highest() >= 0) cx.compares(bound, "<=", length);
    if (bound.lowest() < 0) cx.compares(-bound, "<=", length);
  }
  if (from.is(0) || to.is(weave::to_end)) return;
  cx.compares(Span(length, from, to, 1).first, "<=", Span(length, to, to, 1).first);
}

inline Value flatten(Context& cx, Value x) { return weave::reshape(cx, x, {-1}); }

/// `count` slices from `first` on, all of which exist.
inline Value stretch(Context& cx, Value x, std::int64_t dim, SymInt first, SymInt count) {
  return cx.assume_shape(weave::slice(cx, x, dim, first, first + count), shape_with(x, dim, {count}));
}

/// Rank 0 as rank 1, which is how PyTorch indexes it.
inline Value at_least_1d(Context& cx, Value x) { return x.rank() == 0 ? weave::unsqueeze(cx, x, {0}) : x; }

/// With axes of size 1 in front, up to `rank`.
inline Value with_rank(Context& cx, Value x, std::int64_t rank) {
  return weave::unsqueeze(cx, x, count_up(0, rank - x.rank()));
}

/// `x` as PyTorch assigns it to a tensor of `shape`: broadcast one way, and without leading axes that are too many.
inline Value fit(Context& cx, Value x, const Sizes& shape) {
  x = weave::squeeze(cx, x, count_up(0, x.rank() - std::ssize(shape)));
  return cx.assume_shape(weave::expand(cx, x, shape), shape);
}

/// A vector, turned so that it broadcasts along `axis` of `rank` axes.
inline Value along(Context& cx, Value vector, std::int64_t axis, std::int64_t rank) {
  return weave::unsqueeze(cx, vector, count_up(1, rank - axis));
}

/// A tensor of `shape` that holds the sum of each element's coordinates times `strides`.
inline Value strided_positions(Context& cx, const Sizes& shape, const Sizes& strides, SymInt offset = 0) {
  if (strides.size() < shape.size()) decline("the indices have more dimensions than the tensor");
  Value positions = cx.tensor(offset, i64);
  for (std::int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis].is(1) || strides[axis].is(0)) continue;
    positions = positions + along(cx, weave::iota(cx, shape[axis]) * strides[axis], axis, std::ssize(shape));
  }
  return weave::expand(cx, positions, shape);
}

/// The row-major positions in `x` that the indices of GatherElements name.
inline Value element_positions(Context& cx, Value x, std::int64_t axis, Value indices) {
  Sizes strides = strides_of(x.shape());
  const SymInt stride = std::exchange(strides[x.axis(axis)], 0);
  return indices * stride + strided_positions(cx, indices.shape(), strides);
}

/// The row-major positions among the leading `sizes` that the coordinates on the last axis name. They may be negative.
inline Value coordinate_positions(Context& cx, Value coordinates, const Sizes& sizes) {
  const Sizes strides = strides_of(sizes);
  Value positions;
  for (std::int64_t i = 0; i < std::ssize(sizes); ++i) {
    const Value coordinate = cx.op("Gather", {coordinates, cx.tensor(i)}, {{"axis", coordinates.rank() - 1}});
    const Value term = weave::wrap_indices(cx, coordinate, sizes[i]) * strides[i];
    positions = positions ? positions + term : term;
  }
  return positions;
}

/// ONNX's Gather, for indices that are not negative.
inline Value pick(Context& cx, Value x, std::int64_t axis, Value indices) {
  return cx.op("Gather", {x, indices}, {{"axis", x.axis(axis)}});
}

/// The entries of an integer vector of static length.
inline Sizes entries(Context& cx, Value vector) {
  Sizes sizes;
  for (std::int64_t i = 0; i < *vector.size(0); ++i) sizes.push_back(cx.to_size(pick(cx, vector, 0, cx.tensor(i))));
  return sizes;
}

/// The coordinates of the elements that are not zero, one row for each axis.
inline Value nonzero_rows(Context& cx, Value x) { return cx.op("NonZero", {cx.cast(at_least_1d(cx, x), boolean)}); }

/// The row-major positions of the same.
inline Value nonzero_positions(Context& cx, Value x) {
  return weave::squeeze(cx, nonzero_rows(cx, flatten(cx, x)), {0});
}

/// Writes one slice of `updates` along `axis` for each of `indices`, a vector with no negative entry.
inline Value put_slices(Context& cx, Value x, std::int64_t axis, Value indices, Value updates,
                        std::string_view reduction = "none") {
  axis = x.axis(axis);
  const Sizes shape = shape_with(x, axis, indices.shape());
  updates = fit(cx, updates, shape);
  if (reduction == "add") return cx.call("weave::add_slices", {x, axis, indices, updates});
  return weave::scatter_elements(cx, x, axis, weave::expand(cx, along(cx, indices, axis, x.rank()), shape), updates,
                                 reduction);
}

}  // namespace opweave::common
