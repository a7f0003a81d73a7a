// The gradients of resizing: each sample gives its shares back to the elements that it blended.
#include "opset9/formulas/resampling.hpp"
#include "opset9/formulas/scatter.hpp"

namespace opweave::opset9::resize_gradients {
namespace {

using namespace common;
using namespace resampling;
using namespace scatter_formulas;

Value spread_along(Context& cx, Value g, const Axis& axis, Method method, bool align_corners) {
  if (is_nearest(method)) {
    const bool exact = method == Method::nearest_exact;
    Value step = step_of(cx, axis, false, f32);
    // The factor does not count where the size stays or doubles.
    for (int times = 1; !exact && axis.factor && times <= 2; ++times) {
      step = where(equal(cx.tensor(axis.to), axis.from * times), 1.0 / times, step);
    }
    return sum_at(cx, g, axis.index, nearest_positions(cx, axis, step, exact), axis.from);
  }
  if (copies(axis, method)) return g;
  const Taps taps = taps_of(cx, axis, method, align_corners, g.dtype());
  const Value shares =
      weave::unsqueeze(cx, g, {axis.index + 1}) * with_trailing_axes(cx, taps.weights, g.rank() - 1 - axis.index);
  return sum_at(cx, shares, axis.index, cx.cast(clamped(cx, taps.positions, 0, axis.from - 1), i64), axis.from);
}

// (gradient, output_size, input_size, [align_corners,] one optional factor for each axis)
Callback rule_for(Method method) {
  return [method](Context& cx, const AllArguments& arguments) {
    const Args& args = arguments.items;
    const auto shape = args[2].as<Sizes>();
    const bool align_corners = !is_nearest(method) && args[3].as<bool>();
    auto g = args[0].as<Value>();
    for (std::int64_t index = 2; index < std::ssize(shape); ++index) {
      const double factor = args[args.size() - shape.size() + index].value_or(0.0);
      const Axis axis{index, shape[index], g.size(index),
                      factor > 0 && !align_corners ? std::optional(factor) : std::nullopt};
      g = spread_along(cx, g, axis, method, align_corners);
    }
    return g;
  };
}

}  // namespace

void add_to(Pack& pack) {
  const std::initializer_list<std::tuple<std::string, int, Method>> table{
      {"aten::upsample_nearest1d_backward", 1, Method::nearest},
      {"aten::upsample_nearest2d_backward", 2, Method::nearest},
      {"aten::upsample_nearest3d_backward", 3, Method::nearest},
      {"aten::_upsample_nearest_exact1d_backward", 1, Method::nearest_exact},
      {"aten::_upsample_nearest_exact2d_backward", 2, Method::nearest_exact},
      {"aten::_upsample_nearest_exact3d_backward", 3, Method::nearest_exact},
      {"aten::upsample_linear1d_backward", 1, Method::linear},
      {"aten::upsample_bilinear2d_backward", 2, Method::linear},
      {"aten::upsample_trilinear3d_backward", 3, Method::linear},
      {"aten::upsample_bicubic2d_backward", 2, Method::cubic},
      {"aten::_upsample_bilinear2d_aa_backward", 2, Method::smooth_linear},
      {"aten::_upsample_bicubic2d_aa_backward", 2, Method::smooth_cubic}};
  for (const auto& [name, axes, method] : table) {
    pack.op(name + "(Tensor grad_output, SymInt[" + std::to_string(axes) + "] output_size, SymInt[" +
            std::to_string(axes + 2) + "] input_size, " + last_parameters(axes, method) + ") -> Tensor")
        .computes_in_float32()
        .rule(since(9), rule_for(method));
  }
}

}  // namespace opweave::opset9::resize_gradients
