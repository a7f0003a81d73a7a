#include "host_copy.hpp"

#include <numeric>

namespace opweave::pt2 {
namespace {

/// In a double, which does not overflow, and is exact for any file.
double elements_of(const WeightLayout& layout) {
  return std::accumulate(layout.shape.begin(), layout.shape.end(), 1.0,
                         [](double count, std::int64_t size) { return count * static_cast<double>(size); });
}

bool is_contiguous(const WeightLayout& layout) {
  double step = 1;
  for (std::size_t axis = layout.shape.size(); axis-- > 0;) {
    if (layout.shape[axis] != 1 && static_cast<double>(layout.strides[axis]) != step) return false;
    step *= static_cast<double>(layout.shape[axis]);
  }
  return true;
}

/// A copy has no gaps, and keeps the order in which the axes lie in memory. An expanded axis has no place in that
/// order, and the others are sorted past it.
WeightLayout copied(const WeightLayout& layout) {
  std::vector<std::size_t> axes(layout.shape.size());  // the innermost first
  std::iota(axes.rbegin(), axes.rend(), 0);
  for (std::size_t next = 1; next < axes.size(); ++next) {
    for (std::size_t moving = next, other = next; other-- > 0;) {
      const std::pair inner(layout.strides[axes[other]], layout.shape[axes[other]]);
      const std::pair outer(layout.strides[axes[moving]], layout.shape[axes[moving]]);
      if (inner.first == 0 || outer.first == 0) continue;
      if (inner.first < outer.first) break;
      if (inner > outer) std::swap(axes[other], axes[std::exchange(moving, other)]);
    }
  }
  WeightLayout copy{layout.dtype, layout.shape, layout.strides, 0};
  std::int64_t step = 1;
  for (const std::size_t axis : axes) copy.strides[axis] = std::exchange(step, step * layout.shape[axis]);
  return copy;
}

bool same_elements(const WeightLayout& a, const WeightLayout& b) {
  if (a.dtype != b.dtype || a.shape != b.shape || a.offset != b.offset) return false;
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

}  // namespace

std::optional<WeightLayout> layout_in_host_copy(const WeightLayout& recorded, const std::vector<WeightLayout>& sharing,
                                                std::uint64_t bytes) {
  const auto fills_member = [&](double elements, DType dtype) {
    return elements * bytes_of(dtype) == static_cast<double>(bytes);
  };
  const auto is_malformed = [](const WeightLayout& layout) {
    return layout.strides.size() != layout.shape.size() ||
           std::ranges::any_of(layout.shape, [](std::int64_t size) { return size < 0; });
  };
  if (bytes == 0 || elements_of(recorded) == 0 || std::ranges::any_of(sharing, is_malformed)) return recorded;
  // With a contiguous weight among them, the storage is saved from its start to the end of the last such weight.
  if (std::ranges::any_of(sharing, [&](const WeightLayout& layout) {
        return is_contiguous(layout) &&
               fills_member(static_cast<double>(layout.offset) + elements_of(layout), layout.dtype);
      })) {
    return recorded;
  }
  // Otherwise the first weight is saved alone.
  const WeightLayout& first = sharing.front();
  if (!fills_member(elements_of(first), first.dtype)) return recorded;
  const WeightLayout copy = copied(first);
  if (same_elements(copy, first)) return recorded;
  return same_elements(recorded, first) ? std::optional(copy) : std::nullopt;
}

}  // namespace opweave::pt2
