// The gradients of pooling.
#include "opset9/formulas/pooling.hpp"

#include "opset9/formulas/scatter.hpp"

namespace opweave::opset9::pooling_gradients {
namespace {

using namespace common;
using namespace pooling_formulas;
using namespace scatter_formulas;

/// (gradient, input, ..., indices)
Callback of_maxima(std::int64_t axes) {
  return [axes](Context& cx, const AllArguments& arguments) {
    const Args& args = arguments.items;
    return scatter_into_planes(cx, args[0].as<Value>(), args.back().as<Value>(), sizes_from(args[1].as<Value>(), -axes),
                               "add");
  };
}

Callback of_averages(std::int64_t axes) {
  return [axes](Context& cx, Value gradient, Value input, const Ints& kernel, const Ints& strides, const Ints& padding,
                bool ceil_mode, bool count_padding, std::optional<std::int64_t> divisor) {
    const BatchAxis batch(input, axes);
    const Value x = batch.add(input);
    Windows windows = windows_of(axes, kernel, strides, padding);
    if (ceil_mode) {
      compares_last_window(cx, windows, x);
      windows = rounded_up(windows, x);
    }
    const Value g = batch.add(gradient);
    Value shares = divisor ? g / *divisor : g / divisors(cx, x, windows, count_padding);
    for (std::int64_t i = 0; i < axes; ++i) {
      const Sizes repeated = shape_with(shares, i + 2, {shares.size(i + 2), windows.kernel[i]});
      shares = weave::expand(cx, weave::unsqueeze(cx, shares, {i + 3}), repeated);
      shares = add_windows(cx, shares, i + 2, windows, i, x.size(i + 2));
    }
    return batch.remove(shares);
  };
}

Callback of_adaptive_averages(std::int64_t axes) {
  return [axes](Context& cx, Value g, Value x) {
    for (std::int64_t axis = x.rank() - axes; axis < x.rank(); ++axis) {
      const AdaptiveWindows windows(cx, x.size(axis), g.size(axis));
      const std::int64_t later = x.rank() - 1 - axis;
      const Value widths = with_trailing_axes(cx, cx.cast(windows.ends - windows.starts, g.dtype()), later);
      const Value inside = with_trailing_axes(cx, windows.positions < windows.ends, later);
      g = sum_at(cx, where(inside, weave::unsqueeze(cx, g, {axis + 1}) / widths, 0), axis, windows.members(),
                 x.size(axis));
    }
    return g;
  };
}

struct Names {
  const char* max;
  const char* adaptive_max;
  const char* fractional_max;
  const char* average;
  const char* adaptive_average;
};

void add_pools_of_rank(Pack& pack, int axes, const Names& names) {
  const auto op = [&](const std::string& name, const std::string& rest, const Callback& rule) {
    pack.op(name + "(Tensor grad_output, Tensor self" + rest + ") -> Tensor")
        .computes_in_float32()
        .rule(since(9), rule);
  };
  const std::string list = ", int[" + std::to_string(axes) + "] ";
  const std::string windows = list + "kernel_size" + list + "stride" + list + "padding";
  op(names.max, windows + list + "dilation, bool ceil_mode, Tensor indices", of_maxima(axes));
  op(names.adaptive_max, ", Tensor indices", of_maxima(axes));
  op(names.fractional_max, list + "kernel_size" + list + "output_size, Tensor indices", of_maxima(axes));
  op(names.average, windows + ", bool ceil_mode, bool count_include_pad, int? divisor_override", of_averages(axes));
  op(names.adaptive_average, "", of_adaptive_averages(axes));
}

}  // namespace

void add_to(Pack& pack) {
  add_pools_of_rank(
      pack, 2,
      {"aten::max_pool2d_with_indices_backward", "aten::adaptive_max_pool2d_backward",
       "aten::fractional_max_pool2d_backward", "aten::avg_pool2d_backward", "aten::_adaptive_avg_pool2d_backward"});
  add_pools_of_rank(
      pack, 3,
      {"aten::max_pool3d_with_indices_backward", "aten::adaptive_max_pool3d_backward",
       "aten::fractional_max_pool3d_backward", "aten::avg_pool3d_backward", "aten::_adaptive_avg_pool3d_backward"});
}

}  // namespace opweave::opset9::pooling_gradients
