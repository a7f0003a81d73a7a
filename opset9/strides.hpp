// What recorded strides say about a tensor's memory. Each answer holds for all sizes, or the question is declined.
#pragma once

#include "layout.hpp"

namespace opweave::layout {

/// The sizes and strides of a source tensor.
struct Memory {
  Sizes shape;
  Sizes strides;

  explicit Memory(const Type& type) {
    if (!type.shape || !type.strides) decline("needs the strides of its input");
    shape = Arg(*type.shape).as<Sizes>();
    strides = Arg(*type.strides).as<Sizes>();
  }

  /// Whether one step along `outer` goes just past the whole of `inner`.
  [[nodiscard]] bool adjoins(std::int64_t outer, std::int64_t inner) const {
    return equal_strides(strides[outer], strides[inner] * shape[inner]);
  }

  /// Whether the elements lie without gaps, with the axes in this order from the outermost.
  [[nodiscard]] bool is_dense(const Ints& order) const {
    if (product(shape).is(0)) return true;
    SymInt expected = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
      if (!shape[*axis].is(1) && !equal_strides(strides[*axis], expected)) return false;
      expected = expected * shape[*axis];
    }
    return true;
  }

  [[nodiscard]] bool is_contiguous() const { return is_dense(count_up(0, std::ssize(shape))); }

  /// As PyTorch traces: strides that it could not prove equal differ, open sizes being at least 2.
  static bool equal_strides(SymInt a, SymInt b) { return a.same_as(b); }
};

}  // namespace opweave::layout
