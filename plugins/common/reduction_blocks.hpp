// The form that ReduceSum has from opset 13, and the other Reduce operators from 18.
#pragma once

#include <opweave/pack.hpp>

namespace opweave::common {

inline Value reduce_with_axes_input(Context& cx, const std::string& op, Value x, Ints axes, bool keepdim) {
  if (axes.empty()) decline("needs an axis");
  if (x.has_rank()) {
    // onnxruntime overlooks a negative axis when the tensor is empty.
    for (std::int64_t& axis : axes) axis = x.axis(axis);
  }
  std::ranges::sort(axes);
  return cx.op(op.c_str(), {x, cx.ints(sizes_of(axes))}, {{"keepdims", keepdim ? 1 : 0}});
}

}  // namespace opweave::common
