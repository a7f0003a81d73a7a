// The blocks for MaxPool and AveragePool.
#include "plugins/common/pooling.hpp"

namespace opweave::opset9::pooling_blocks {
namespace {

using namespace common;

using Maxima = std::pair<Value, Value>;  // values, and indices within a channel

Maxima max_pool_without_dilation(Context& cx, Value x, const Ints& kernel, const Ints& strides, const Ints& padding,
                                 const Ints& dilations, bool ceil_mode, bool with_indices) {
  if (!all_are(dilations, 1)) decline("MaxPool has dilations from opset 10");
  const Windows windows = windows_of(std::ssize(kernel), kernel, strides, padding);
  return max_pool_node(cx, x, ceil_mode ? rounded_up(windows, x) : windows, with_indices);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::max_pool(Tensor x, int[] kernel, int[] strides, int[] padding, int[] dilations, bool ceil_mode, "
          "bool with_indices) -> (Tensor, Tensor?)")
      .rule(since(9), max_pool_without_dilation);
  pack.op("weave::average_pool(Tensor x, int[] kernel, int[] strides, int[] padding, bool ceil_mode, "
          "bool count_padding) -> Tensor")
      .rule(since(9), average_pool_node);
}

}  // namespace opweave::opset9::pooling_blocks
