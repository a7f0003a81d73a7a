// Convolutions, and the rearrangements of windows that go with them.
#include "convolution.hpp"

#include "windows.hpp"

namespace opweave::opset9 {
namespace {

using namespace layers;
using Bias = std::optional<Value>;

// Exact for integers and float64, for which Conv has no kernel.
Value conv_by_matmul(Context& cx, Value x, Value weight, Bias bias, const Windows& windows, SymInt groups) {
  const Sizes counts = windows.counts(x);
  const SymInt inner = product(sizes_from(weight, 1));
  const Value columns = weave::reshape(cx, patches(cx, x, windows), {x.size(0), groups, inner, product(counts)});
  const Value rows = weave::reshape(cx, weight, {groups, weight.size(0) / groups, inner});
  const Value y = weave::reshape(cx, matmul(cx, rows, columns), joined({x.size(0), weight.size(0)}, counts));
  return bias ? y + per_channel(cx, *bias, y) : y;
}

// `groups` is open where a model folds its batch into the channels, and Conv needs it fixed.
Value convolve(Context& cx, Value x, Value weight, Bias bias, const Windows& windows, SymInt groups) {
  const auto by_matmul = [&] { return conv_by_matmul(cx, x, weight, bias, windows, groups); };
  if (!is_floating(x.dtype())) return by_matmul();
  const auto by_conv = [&] {
    return cx.op("Conv", {x, weight, bias},
                 {{"kernel_shape", windows.kernel},
                  {"strides", windows.strides},
                  {"pads", windows.pads()},
                  {"dilations", windows.dilations},
                  {"group", *groups}});
  };
  return cx.either(by_conv, by_matmul);
}

Windows windows_for(Value weight, const Ints& strides, const Ints& padding, const Ints& dilations) {
  return windows_of(weight.rank() - 2, fixed(sizes_from(weight, 2)), strides, padding, dilations);
}

Value conv_in_windows(Context& cx, Value x, Value weight, Bias bias, const Windows& windows, SymInt groups) {
  const BatchAxis batch(x, windows.axes());
  return batch.remove(convolve(cx, batch.add(x), weight, bias, windows, groups));
}

Value conv(Context& cx, Value x, Value weight, Bias bias, const Ints& strides, const Ints& padding,
           const Ints& dilations, SymInt groups) {
  return conv_in_windows(cx, x, weight, bias, windows_for(weight, strides, padding, dilations), groups);
}

Value conv_with_named_padding(Context& cx, Value x, Value weight, Bias bias, const Ints& strides,
                              std::string_view padding, const Ints& dilations, SymInt groups) {
  Windows windows = windows_for(weight, strides, {0}, dilations);
  for (std::int64_t i = 0; padding == "same" && i < windows.axes(); ++i) {
    windows.before[i] = (windows.extent(i) - 1) / 2;
    windows.after[i] = windows.extent(i) - 1 - windows.before[i];
  }
  return conv_in_windows(cx, x, weight, bias, windows, groups);
}

// Follows each element along `axis` by `stride - 1` zeros.
Value spread(Context& cx, Value x, std::int64_t axis, std::int64_t stride) {
  if (stride == 1) return x;
  const Sizes none(x.rank() + 1, 0);
  Sizes after = none;
  after[axis + 1] = stride - 1;
  Sizes shape = x.shape();
  shape[axis] = shape[axis] * stride;
  return weave::reshape(cx, weave::pad(cx, weave::unsqueeze(cx, x, {axis + 1}), none, after), shape);
}

// A plain convolution of the spread input with the mirrored kernel.
Value conv_transpose_by_conv(Context& cx, Value x, Value weight, Bias bias, const Ints& strides, const Ints& padding,
                             const Ints& output_padding, const Ints& dilations, SymInt groups) {
  const Windows windows = windows_for(weight, {1}, {0}, dilations);
  Ints before;
  Ints after;
  for (std::int64_t i = 0; i < windows.axes(); ++i) {
    x = spread(cx, x, i + 2, strides[i]);
    before.push_back(windows.extent(i) - 1 - padding[i]);
    after.push_back(before[i] + output_padding[i] - (strides[i] - 1));
  }
  const SymInt inputs = weight.size(0) / groups;
  const Sizes kernel = sizes_of(windows.kernel);
  Value mirrored = weave::flip(cx, weight, count_up(2, weight.rank()));
  mirrored = weave::reshape(cx, mirrored, {groups, inputs, weight.size(1), product(kernel)});
  mirrored =
      weave::reshape(cx, weave::move_axis(cx, mirrored, 1, 2), joined({groups * weight.size(1), inputs}, kernel));
  return convolve(cx, pad_spatial(cx, x, before, after), mirrored, bias, windows, groups);
}

Value conv_transpose(Context& cx, Value x, Value weight, Bias bias, const Ints& strides, const Ints& padding,
                     const Ints& output_padding, SymInt groups, const Ints& dilations) {
  if (weight.dtype() != x.dtype()) decline("the input and the weight differ in dtype");
  const std::int64_t axes = weight.rank() - 2;
  const BatchAxis batch(x, axes);
  return batch.remove(
      cx.call("weave::conv_transpose", {batch.add(x), weight, bias, per_axis(strides, axes), per_axis(padding, axes),
                                        per_axis(output_padding, axes), per_axis(dilations, axes), groups}));
}

Value convolution(Context& cx, Value x, Value weight, Bias bias, const Ints& strides, const Ints& padding,
                  const Ints& dilations, bool transposed, const Ints& output_padding, SymInt groups) {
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

// Adds each element to the place that im2col would have read it from. Place 0 collects the padding.
Value col2im_by_scatter(Context& cx, Value x, const Sizes& image, const Windows& windows) {
  const Value places = weave::reshape(cx, weave::iota(cx, product(image)) + 1, joined({1, 1}, image));
  const SymInt channels = x.size(1) / product(sizes_of(windows.kernel));
  const Sizes flat{x.size(0) * channels, product(sizes_of(windows.kernel)) * x.size(2)};
  const Value targets = weave::expand(cx, weave::reshape(cx, patches(cx, places, windows), {1, flat[1]}), flat);
  const Value zeros = weave::full(cx, {flat[0], product(image) + 1}, 0, x.dtype());
  const Value sums = weave::scatter_elements(cx, zeros, 1, targets, weave::reshape(cx, x, flat), "add");
  return weave::reshape(cx, weave::slice(cx, sums, 1, 1, weave::to_end), joined({x.size(0), channels}, image));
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
  return batch.remove(cx.either(natively, [&] { return col2im_by_scatter(cx, x, image, windows); }));
}

void add_convolutions_of_rank(Pack& pack, int axes) {
  const std::string n = std::to_string(axes);
  const auto list = [&](const char* name, char fallback) {
    std::string text = "SymInt[" + n + "] " + name + "=[" + fallback;
    for (int i = 1; i < axes; ++i) text += std::string(", ") + fallback;
    return text + "]";
  };
  const std::string start = "(Tensor input, Tensor weight, Tensor? bias=None, " + list("stride", '1') + ", ";
  const std::string end = ", " + list("dilation", '1') + ", SymInt groups=1) -> Tensor";
  pack.op("aten::conv" + n + "d" + start + list("padding", '0') + end).rule(since(9), conv);
  pack.op("aten::conv" + n + "d.padding" + start + "str padding=\"valid\"" + end)
      .rule(since(9), conv_with_named_padding);
  pack.op("aten::conv_transpose" + n + (axes == 1 ? "d" : "d.input") + start + list("padding", '0') + ", " +
          list("output_padding", '0') + ", SymInt groups=1, " + list("dilation", '1') + ") -> Tensor")
      .rule(since(9), conv_transpose);
}

}  // namespace

void add_convolution(Pack& pack) {
  pack.op("weave::conv_transpose(Tensor x, Tensor weight, Tensor? bias, int[] strides, int[] padding, "
          "int[] output_padding, int[] dilations, SymInt groups) -> Tensor")
      .rule(since(9), conv_transpose_with_pads)
      .rule(since(9), conv_transpose_by_conv);

  // aten::conv1d, conv2d, conv3d, conv_transpose1d, conv_transpose2d and conv_transpose3d
  for (const int axes : {1, 2, 3}) add_convolutions_of_rank(pack, axes);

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

}  // namespace opweave::opset9
