// The gradients of convolutions. A convolution and a transposed one are each the other's gradient.
#include "opset9/formulas/convolution.hpp"

namespace opweave::opset9::convolution_gradients {
namespace {

using namespace common;
using namespace convolution_formulas;

/// `wide` is the input of a plain convolution, and `narrow` has the shape of its result.
Value of_weight(Context& cx, Value wide, Value narrow, Value weight, const DynamicWindows& windows, SymInt groups) {
  const Sizes counts = sizes_from(narrow, 2);
  const Value columns = columns_of(cx, wide, windows, counts, groups);
  const Value rows = weave::reshape(cx, narrow, {narrow.size(0), groups, narrow.size(1) / groups, product(counts)});
  return weave::reshape(cx, sum_over(cx, matmul(cx, rows, swap_last_axes(cx, columns)), {0}), weight.shape());
}

Arg convolution(Context& cx, Value g, Value x, Value weight, const Arg& /*bias_sizes*/, const Sizes& strides,
                const Sizes& padding, const Sizes& dilations, bool transposed, const Arg& /*output_padding*/,
                SymInt groups, const std::vector<bool>& wanted) {
  const DynamicWindows windows = windows_of_weight(weight, strides, padding, dilations);
  Args results(3);
  if (wanted.at(0) && transposed) {
    Value y = convolve(cx, g, weight, {}, windows, groups);
    // More output padding than stride gives windows that belong to no input.
    for (std::int64_t axis = 2; axis < x.rank(); ++axis) y = weave::slice(cx, y, axis, 0, x.size(axis));
    results[0] = cx.assume_shape(y, x.shape());
  } else if (wanted.at(0)) {
    Sizes unread;
    for (std::int64_t i = 0; i < windows.axes(); ++i) {
      unread.push_back((x.size(i + 2) + windows.before[i] * 2 - windows.extent(i)) % windows.strides[i]);
    }
    const Value y = cx.call("aten::convolution", {g, weight, Arg(), windows.strides, windows.before, windows.dilations,
                                                  true, unread, groups});
    results[0] = weave::reshape(cx, y, x.shape());
  }
  if (wanted.at(1)) results[1] = of_weight(cx, transposed ? g : x, transposed ? x : g, weight, windows, groups);
  if (wanted.at(2)) results[2] = sum_over(cx, g, joined({0}, count_up(2, g.rank())));
  return Arg::tuple(results);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::convolution_backward(Tensor grad_output, Tensor input, Tensor weight, SymInt[]? bias_sizes, "
          "SymInt[] stride, SymInt[] padding, SymInt[] dilation, bool transposed, SymInt[] output_padding, "
          "SymInt groups, bool[3] output_mask) -> (Tensor, Tensor, Tensor)")
      .rule(since(9), convolution);
}

}  // namespace opweave::opset9::convolution_gradients
