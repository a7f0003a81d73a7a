// Convolutions, and the rearrangements of windows that go with them.
#include "plugins/common/convolution.hpp"

#include "opset9/formulas/convolution.hpp"
#include "plugins/common/sliding_windows.hpp"

namespace opweave::opset9::convolution_rules {
namespace {

using namespace common;
using namespace convolution_formulas;

Value conv_in_windows(Context& cx, Value x, Value weight, Bias bias, const DynamicWindows& windows, SymInt groups) {
  const BatchAxis batch(x, windows.axes());
  x = batch.add(x);
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    cx.implies(windows.strides[i], ">", 0);
    cx.implies(windows.before[i], ">=", 0);
  }
  return batch.remove(convolve(cx, x, weight, bias, windows, groups));
}

Value conv(Context& cx, Value x, Value weight, Bias bias, const Sizes& strides, const Sizes& padding,
           const Sizes& dilations, SymInt groups) {
  return conv_in_windows(cx, x, weight, bias, windows_of_weight(weight, strides, padding, dilations), groups);
}

Value conv_with_named_padding(Context& cx, Value x, Value weight, Bias bias, const Sizes& strides,
                              std::string_view padding, const Sizes& dilations, SymInt groups) {
  DynamicWindows windows = windows_of_weight(weight, strides, {0}, dilations);
  for (std::int64_t i = 0; padding == "same" && i < windows.axes(); ++i) {
    windows.before[i] = (windows.extent(i) - 1) / 2;
    windows.after[i] = windows.extent(i) - 1 - windows.before[i];
  }
  return conv_in_windows(cx, x, weight, bias, windows, groups);
}

Value conv_transpose(Context& cx, Value x, Value weight, Bias bias, const Sizes& strides, const Sizes& padding,
                     const Sizes& output_padding, SymInt groups, const Sizes& dilations) {
  if (weight.dtype() != x.dtype()) decline("the input and the weight differ in dtype");
  const DynamicWindows windows = windows_of_weight(weight, strides, padding, dilations);
  const Sizes extra = per_axis(output_padding, windows.axes());
  const BatchAxis batch(x, windows.axes());
  const auto transposed = [&](Bias added, const Sizes& cut, const Sizes& more) {
    return cx.call("weave::conv_transpose",
                   {batch.add(x), weight, added, windows.strides, cut, more, windows.dilations, groups});
  };
  if (all_known(joined(windows.before, extra))) return batch.remove(transposed(bias, windows.before, extra));
  // Padding only cuts the result, and output padding lengthens it.
  Sizes before{0, 0};
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    cx.implies(extra[i], ">=", 0);
    cx.implies(extra[i], "<", max(windows.strides[i], windows.dilations[i]));
    before.push_back(-windows.before[i]);
  }
  const Sizes none(extra.size(), 0);
  const Value whole = weave::pad(cx, transposed({}, none, none), Sizes(before.size(), 0), joined({0, 0}, extra));
  const Value y = weave::pad(cx, whole, before, before);
  return batch.remove(bias ? y + per_channel(cx, *bias, y) : y);
}

Value convolution(Context& cx, Value x, Value weight, Bias bias, const Sizes& strides, const Sizes& padding,
                  const Sizes& dilations, bool transposed, const Sizes& output_padding, SymInt groups) {
  if (!transposed) return conv(cx, x, weight, bias, strides, padding, dilations, groups);
  return conv_transpose(cx, x, weight, bias, strides, padding, output_padding, groups, dilations);
}

// The arguments after those of aten::convolution only choose a kernel.
Value convolution_with_hints(Context& cx, const AllArguments& arguments) {
  return cx.call("aten::convolution", Args(arguments.items.begin(), arguments.items.begin() + 9));
}

// The input is [time, batch, channels], and the weight [kernel, inputs, outputs].
Value conv_tbc(Context& cx, Value x, Value weight, Value bias, std::int64_t pad) {
  const Value y =
      conv(cx, weave::move_axis(cx, x, 0, 2), weave::permute(cx, weight, {2, 1, 0}), bias, {1}, {pad}, {1}, 1);
  return weave::move_axis(cx, y, 2, 0);
}

Value im2col(Context& cx, Value x, const Ints& kernel, const Ints& dilations, const Ints& padding,
             const Ints& strides) {
  const Windows windows = windows_of(2, kernel, strides, padding, dilations);
  const BatchAxis batch(x, 2);
  const Value images = batch.add(x);
  const Sizes columns{images.size(1) * product(sizes_of(windows.kernel)), product(windows.counts(images))};
  return weave::reshape(cx, patches(cx, images, windows), joined(sizes_before(x, -3), columns));
}

Value col2im_by_gather(Context& cx, Value x, const Sizes& image, const Windows& windows) {
  const SymInt channels = x.size(1) / product(sizes_of(windows.kernel));
  const Sizes counts{windows.count(0, image[0]), windows.count(1, image[1])};
  // With the planes last, every gather moves whole rows.
  const Value blocks = weave::reshape(cx, x, joined({x.size(0) * channels}, sizes_of(windows.kernel), counts));
  Value y = weave::permute(cx, blocks, {3, 1, 4, 2, 0});
  for (std::int64_t i = 0; i < 2; ++i) y = add_windows(cx, y, i, windows, i, image[i]);
  return weave::reshape(cx, weave::move_axis(cx, y, 2, 0), joined({x.size(0), channels}, image));
}

Value col2im(Context& cx, Value x, const Sizes& output_size, const Ints& kernel, const Ints& dilations,
             const Ints& padding, const Ints& strides) {
  const Windows windows = windows_of(2, kernel, strides, padding, dilations);
  const Sizes image = per_axis(output_size, 2);
  const BatchAxis batch(x, 1);
  x = batch.add(x);
  const auto natively = [&] {
    const Value y = cx.op("Col2Im", {x, cx.ints(image), windows.kernel},
                          {{"dilations", windows.dilations}, {"pads", windows.pads()}, {"strides", windows.strides}});
    return cx.assume_shape(y, joined({x.size(0), x.size(1) / product(sizes_of(windows.kernel))}, image));
  };
  return batch.remove(cx.either(natively, [&] { return col2im_by_gather(cx, x, image, windows); }));
}

void add_convolutions_of_rank(Pack& pack, int axes, const std::string& plain, const std::string& transposed) {
  const std::string n = std::to_string(axes);
  const auto list = [&](const char* name, char fallback) {
    std::string text = "SymInt[" + n + "] " + name + "=[" + fallback;
    for (int i = 1; i < axes; ++i) text += std::string(", ") + fallback;
    return text + "]";
  };
  const std::string start = "(Tensor input, Tensor weight, Tensor? bias=None, " + list("stride", '1') + ", ";
  const std::string end = ", " + list("dilation", '1') + ", SymInt groups=1) -> Tensor";
  pack.op(plain + start + list("padding", '0') + end).rule(since(9), conv);
  pack.op(plain + ".padding" + start + "str padding=\"valid\"" + end).rule(since(9), conv_with_named_padding);
  pack.op(transposed + start + list("padding", '0') + ", " + list("output_padding", '0') + ", SymInt groups=1, " +
          list("dilation", '1') + ") -> Tensor")
      .rule(since(9), conv_transpose);
}

}  // namespace

void add_to(Pack& pack) {
  add_convolutions_of_rank(pack, 1, "aten::conv1d", "aten::conv_transpose1d");
  add_convolutions_of_rank(pack, 2, "aten::conv2d", "aten::conv_transpose2d.input");
  add_convolutions_of_rank(pack, 3, "aten::conv3d", "aten::conv_transpose3d.input");

  const std::string start = "(Tensor input, Tensor weight, Tensor? bias, SymInt[] stride, ";
  const std::string general = start + "SymInt[] padding, SymInt[] dilation, bool transposed, ";
  const std::string hints = "output_padding, SymInt groups, bool benchmark, bool deterministic, bool cudnn_enabled";
  pack.op("aten::convolution" + general + "SymInt[] output_padding, SymInt groups) -> Tensor")
      .rule(since(9), convolution);
  pack.op("aten::_convolution" + general + "SymInt[] " + hints + ", bool allow_tf32) -> Tensor")
      .rule(since(9), convolution_with_hints);
  pack.op("aten::_convolution.deprecated" + general + "int[] " + hints + ") -> Tensor")
      .rule(since(9), convolution_with_hints);
  pack.op("aten::_convolution_mode" + start + "str padding, SymInt[] dilation, SymInt groups) -> Tensor")
      .rule(since(9), conv_with_named_padding);
  pack.op("aten::conv_tbc(Tensor self, Tensor weight, Tensor bias, int pad=0) -> Tensor").rule(since(9), conv_tbc);

  pack.op("aten::im2col(Tensor self, int[2] kernel_size, int[2] dilation, int[2] padding, int[2] stride) -> Tensor")
      .rule(since(9), im2col);
  pack.op("aten::col2im(Tensor self, SymInt[2] output_size, int[2] kernel_size, int[2] dilation, int[2] padding, "
          "int[2] stride) -> Tensor")
      .rule(since(9), col2im);
}

}  // namespace opweave::opset9::convolution_rules
