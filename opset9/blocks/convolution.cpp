// The block for ConvTranspose.
#include "opset9/formulas/convolution.hpp"

namespace opweave::opset9::convolution_blocks {
namespace {

using namespace common;
using namespace convolution_formulas;

// Follows each element along `axis` by `stride - 1` zeros.
Value spread(Context& cx, Value x, std::int64_t axis, SymInt stride) {
  if (stride.is(1)) return x;
  const Sizes none(x.rank() + 1, 0);
  Sizes after = none;
  after[axis + 1] = stride - 1;
  Sizes shape = x.shape();
  shape[axis] = shape[axis] * stride;
  return weave::reshape(cx, weave::pad(cx, weave::unsqueeze(cx, x, {axis + 1}), none, after), shape);
}

// A plain convolution of the spread input with the mirrored kernel.
Value conv_transpose_by_conv(Context& cx, Value x, Value weight, Bias bias, const Sizes& strides, const Ints& padding,
                             const Ints& output_padding, const Sizes& dilations, SymInt groups) {
  const DynamicWindows windows = windows_of_weight(weight, {1}, {0}, dilations);
  Sizes before{0, 0};
  Sizes after{0, 0};
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    x = spread(cx, x, i + 2, strides[i]);
    before.push_back(windows.extent(i) - 1 - padding[i]);
    after.push_back(before.back() + output_padding[i] - (strides[i] - 1));
  }
  const SymInt inputs = weight.size(0) / groups;
  const Sizes& kernel = windows.kernel;
  Value mirrored = weave::flip(cx, weight, count_up(2, weight.rank()));
  mirrored = weave::reshape(cx, mirrored, {groups, inputs, weight.size(1), product(kernel)});
  mirrored =
      weave::reshape(cx, weave::move_axis(cx, mirrored, 1, 2), joined({groups * weight.size(1), inputs}, kernel));
  return convolve(cx, weave::pad(cx, x, before, after), mirrored, bias, windows, groups);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::conv_transpose(Tensor x, Tensor weight, Tensor? bias, SymInt[] strides, int[] padding, "
          "int[] output_padding, SymInt[] dilations, SymInt groups) -> Tensor")
      .rule(since(9), conv_transpose_with_pads)
      .rule(since(9), conv_transpose_by_conv);
}

}  // namespace opweave::opset9::convolution_blocks
