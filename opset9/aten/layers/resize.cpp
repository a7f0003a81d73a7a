// Resizing. Where no ONNX node samples at PyTorch's positions, neighbours are gathered and blended, an axis at a time.
#include "plugins/common/resize.hpp"

#include <cmath>
#include <numbers>
#include <numeric>

#include "opset9/formulas/interpolation.hpp"

namespace opweave::opset9::resize_rules {
namespace {

using namespace common;

enum class Method : std::uint8_t { nearest, nearest_exact, linear, cubic, smooth_linear, smooth_cubic, smooth_lanczos };

// One spatial axis.
struct Axis {
  std::int64_t index;
  SymInt from;
  SymInt to;
  std::optional<double> factor;  ///< if given, it places the samples, in place of the ratio of the sizes

  [[nodiscard]] bool keeps_size() const { return from.same_as(to); }
  /// A factor just above 1 leaves a short axis as it is, and PyTorch then copies where it would have blended.
  [[nodiscard]] bool may_keep_size_by_rounding() const {
    if (!factor || *factor <= 1) return false;
    if (from.known() && to.known()) return keeps_size();
    return static_cast<double>(std::max<std::int64_t>(from.lowest(), 2)) * (*factor - 1) < 1;
  }
};
using Axes = std::vector<Axis>;

// A factor whose product with any likely size is exact, even in float32.
constexpr std::int64_t finest_step = 256;
bool is_short_fraction(double factor) { return factor * finest_step == std::floor(factor * finest_step); }

SymInt scaled_size(Context& cx, SymInt size, double factor) {
  if (size.known()) return static_cast<std::int64_t>(static_cast<double>(*size) * factor);
  if (!is_short_fraction(factor)) return cx.to_size(cx.cast(cx.tensor(size, f64) * factor, i64));
  const auto steps = static_cast<std::int64_t>(factor * finest_step);
  const std::int64_t common = std::gcd(steps, finest_step);
  return size * (steps / common) / (finest_step / common);
}

// The distance between samples, in input elements.
Value step_of(Context& cx, const Axis& axis, bool align_corners, DType dtype) {
  if (align_corners) return cx.tensor(axis.from - 1, dtype) * min(axis.to - 1, 1) / max(axis.to - 1, 1);
  return axis.factor ? cx.tensor(1 / *axis.factor, dtype) : cx.tensor(axis.from, dtype) / axis.to;
}

Value step_or_copy(Context& cx, const Axis& axis, bool align_corners, DType dtype) {
  const Value step = step_of(cx, axis, align_corners, dtype);
  return axis.may_keep_size_by_rounding() ? where(equal(cx.tensor(axis.to), axis.from), 1, step) : step;
}

// Nearest

// How often each element is repeated, if all equally often.
std::optional<double> whole_factor(const Axis& axis) {
  constexpr int most = 64;
  for (int times = 1; times <= most; ++times) {
    if (!axis.to.same_as(axis.from * times) || axis.factor.value_or(times) != times) continue;
    // PyTorch multiplies by the reciprocal in float32. Rounded down, that can fall short of an element's start.
    const float step = 1.0F / static_cast<float>(times);
    const bool exact = static_cast<double>(step) * times >= 1;
    return exact ? std::optional<double>(times) : std::nullopt;
  }
  return std::nullopt;
}

Value nearest_by_node(Context& cx, Value x, const Axes& axes) {
  Floats factors;
  for (const Axis& axis : axes) {
    const auto factor = whole_factor(axis);
    if (!factor) decline("this ONNX form of nearest resizing needs scale factors that are whole numbers");
    factors.push_back(*factor);
  }
  return weave::repeat_elements(cx, x, factors);
}

Value nearest_along(Context& cx, Value x, const Axis& axis, bool exact, const Axes& all) {
  if (axis.keeps_size() && !axis.factor) return x;
  Value step = step_of(cx, axis, false, f32);
  // PyTorch's kernel for small images ignores the factor where the size stays or doubles.
  if (const double factor = axis.factor.value_or(0); !exact && all.size() == 2 && factor > 1 && factor < 3) {
    constexpr int largest_small_image = 128;  // height plus width
    const auto times = static_cast<int>(factor);
    const Value small = cx.tensor(all[0].to + all[1].to) < largest_small_image + 1;
    step = where(small & equal(cx.tensor(axis.to), axis.from * times), 1.0 / times, step);
  }
  const Value outputs = cx.cast(weave::iota(cx, axis.to), f32);
  const Value positions = cx.cast((exact ? outputs + 0.5 : outputs) * step, i64);
  return pick(cx, x, axis.index, at_most(cx, positions, axis.from - 1));
}

Value nearest(Context& cx, Value x, const Axes& axes, bool exact) {
  const auto by_gather = [&] {
    Value y = x;
    for (const Axis& axis : axes) y = nearest_along(cx, y, axis, exact, axes);
    return y;
  };
  return cx.either([&] { return nearest_by_node(cx, x, axes); }, by_gather);
}

// Blending

Value lanczos(Context& cx, Value distance) {
  const Value angle = distance * std::numbers::pi;
  const Value wave = cx.op("Sin", {angle}) * cx.op("Sin", {angle / 3}) * 3 / (angle * angle);
  return where(distance > 0, where(distance < 3, wave, 0), 1);
}

Taps plain_taps(Context& cx, const Axis& axis, bool is_cubic, bool align_corners, DType dtype) {
  const Value step = is_cubic ? step_of(cx, axis, align_corners, dtype) : step_or_copy(cx, axis, align_corners, dtype);
  const Value outputs = cx.cast(iota_column(cx, axis.to), dtype);
  const Value centers = align_corners ? outputs * step : (outputs + 0.5) * step - 0.5;
  return is_cubic ? cubic_taps(cx, centers) : linear_taps(cx, centers);
}

// With antialiasing the kernel widens when shrinking, and leaves out what lies outside the input.
Taps smooth_taps(Context& cx, const Axis& axis, Method method, bool align_corners, DType dtype) {
  const int radius = 1 + static_cast<int>(method) - static_cast<int>(Method::smooth_linear);
  SymInt widest = ceil_div(axis.from, axis.to);
  if (align_corners) widest = ceil_div(axis.from, max(axis.to - 1, 1));
  if (axis.factor) widest = static_cast<std::int64_t>(std::ceil(1 / *axis.factor));
  const Value step = step_or_copy(cx, axis, align_corners, dtype);
  const Value width = at_least(cx, step, 1);
  const Value centers = (cx.cast(iota_column(cx, axis.to), dtype) + 0.5) * step;
  const Value positions =
      cx.op("Floor", {centers - width * radius + 0.5}) + cx.cast(weave::iota(cx, widest * (2 * radius) + 1), dtype);
  const Value distance = cx.op("Abs", {positions - centers + 0.5}) / width;
  Value weights = cx.op("Relu", {1 - distance});
  if (method == Method::smooth_cubic) weights = cubic_kernel(distance, -0.5);
  if (method == Method::smooth_lanczos) weights = lanczos(cx, distance);
  weights = where((positions > -1) & (positions < axis.from), weights, 0);
  return {positions, weights / sum_over(cx, weights, {1}, true)};
}

Value blend_along(Context& cx, Value x, const Axis& axis, Method method, bool align_corners) {
  if (axis.keeps_size() && (!axis.factor || method != Method::cubic)) return x;
  const bool plain = method == Method::linear || method == Method::cubic;
  const Taps taps = plain ? plain_taps(cx, axis, method == Method::cubic, align_corners, x.dtype())
                          : smooth_taps(cx, axis, method, align_corners, x.dtype());
  // With the taps before the outputs, the sum adds long rows, which runtimes do faster.
  const Value positions = cx.cast(clamped(cx, swap_last_axes(cx, taps.positions), 0, axis.from - 1), i64);
  const Value weights = with_trailing_axes(cx, swap_last_axes(cx, taps.weights), x.rank() - 1 - axis.index);
  return sum_over(cx, pick(cx, x, axis.index, positions) * weights, {axis.index});
}

// Whether Resize, which multiplies in float32, finds PyTorch's size from the factor.
bool gives_same_size(const Axis& axis) {
  if (!axis.factor) return false;
  if (!axis.from.known()) return is_short_fraction(*axis.factor);
  const auto factor = static_cast<float>(*axis.factor);
  const auto in_float32 = static_cast<std::int64_t>(static_cast<float>(*axis.from) * factor);
  const auto in_float64 = static_cast<std::int64_t>(static_cast<double>(*axis.from) * factor);
  return axis.to.is(in_float32) && in_float32 == in_float64;
}

Value blend_by_node(Context& cx, Value x, const Axes& axes, Method method, bool align_corners) {
  if (method != Method::linear && method != Method::cubic) decline("Resize antialiases in another way");
  Sizes sizes;
  Floats factors;
  bool ratios_serve = true;
  for (const Axis& axis : axes) {
    if (axis.may_keep_size_by_rounding())
      decline("at some input sizes the scale factor changes nothing, and runtimes then skip the resize");
    sizes.push_back(axis.to);
    if (gives_same_size(axis)) factors.push_back(*axis.factor);
    ratios_serve = ratios_serve && !axis.factor;
  }
  const bool factors_serve = factors.size() == axes.size();
  if (!factors_serve && !ratios_serve) decline("Resize would find other sizes from these factors");
  return weave::interpolate(cx, x, sizes, factors_serve ? std::optional(factors) : std::nullopt,
                            method == Method::cubic ? "cubic" : "linear", align_corners);
}

Value blend(Context& cx, Value x, Axes axes, Method method, bool align_corners) {
  if (!is_floating(x.dtype())) decline("interpolating uint8 is not supported; convert the image with .float() first");
  if (method >= Method::smooth_linear && axes[1].to.is(1) && !axes[0].to.is(1) && !axes[0].keeps_size()) {
    decline("when antialiasing to one column, PyTorch repeats the first row; resize the height first, on its own");
  }
  if (align_corners) {
    for (Axis& axis : axes) axis.factor.reset();
  }
  const auto by_gather = [&] {
    Value y = widened(cx, x);
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) y = blend_along(cx, y, *axis, method, align_corners);
    return cx.cast(y, x.dtype());
  };
  return cx.either([&] { return blend_by_node(cx, x, axes, method, align_corners); }, by_gather);
}

// The operators

bool is_nearest(Method method) { return method == Method::nearest || method == Method::nearest_exact; }

// `factors` has a number or none for each axis. One that is not positive is not given.
Value resize(Context& cx, Value x, const Sizes& sizes, const Args& factors, Method method, bool align_corners) {
  Axes axes;
  for (std::int64_t i = 0; i < std::ssize(sizes); ++i) {
    const double factor = factors[i].value_or(0.0);
    axes.push_back({i + 2, x.size(i + 2), sizes[i], factor > 0 ? std::optional(factor) : std::nullopt});
  }
  if (std::ranges::all_of(axes, [](const Axis& axis) { return axis.keeps_size() && axis.factor.value_or(1) == 1; })) {
    return x;
  }
  const Value y = is_nearest(method) ? nearest(cx, x, axes, method == Method::nearest_exact)
                                     : blend(cx, x, axes, method, align_corners);
  return cx.assume_shape(y, joined(sizes_before(x, 2), sizes));
}

// (self, output_size, [align_corners,] one optional factor for each axis)
Callback rule_with_sizes(Method method) {
  return [method](Context& cx, const AllArguments& arguments) {
    const Args& args = arguments.items;
    const Args factors(args.begin() + (is_nearest(method) ? 2 : 3), args.end());
    return resize(cx, args[0].as<Value>(), per_axis(args[1].as<Sizes>(), std::ssize(factors)), factors, method,
                  !is_nearest(method) && args[2].as<bool>());
  };
}

// (input, output_size or none, [align_corners,] scale_factors or none)
Callback rule_with_sizes_or_factors(Method method) {
  return [method](Context& cx, const AllArguments& arguments) {
    const Args& args = arguments.items;
    const auto x = args[0].as<Value>();
    const std::int64_t axes = x.rank() - 2;
    const Args factors = per_axis(args.back().value_or(Args(1)), axes);
    Sizes sizes = args[1].value_or(Sizes());
    for (std::int64_t i = 0; args[1].is_none() && i < axes; ++i) {
      sizes.push_back(scaled_size(cx, x.size(i + 2), factors[i].as<double>()));
    }
    return resize(cx, x, per_axis(sizes, axes), factors, method, !is_nearest(method) && args[2].as<bool>());
  };
}

void add_upsample(Pack& pack, const std::string& name, int axes, Method method) {
  const std::string corners = is_nearest(method) ? "" : "bool align_corners, ";
  const std::string factors =
      axes == 1 ? "float? scales=None"
                : std::string(axes == 3 ? "float? scales_d=None, " : "") + "float? scales_h=None, float? scales_w=None";
  pack.op(name + "(Tensor self, SymInt[" + std::to_string(axes) + "] output_size, " + corners + factors + ") -> Tensor")
      .rule(since(9), rule_with_sizes(method));
  pack.op(name + ".vec(Tensor input, SymInt[]? output_size, " + corners + "float[]? scale_factors) -> Tensor")
      .rule(since(9), rule_with_sizes_or_factors(method));
}

}  // namespace

void add_to(Pack& pack) {
  add_upsample(pack, "aten::upsample_nearest1d", 1, Method::nearest);
  add_upsample(pack, "aten::upsample_nearest2d", 2, Method::nearest);
  add_upsample(pack, "aten::upsample_nearest3d", 3, Method::nearest);
  add_upsample(pack, "aten::_upsample_nearest_exact1d", 1, Method::nearest_exact);
  add_upsample(pack, "aten::_upsample_nearest_exact2d", 2, Method::nearest_exact);
  add_upsample(pack, "aten::_upsample_nearest_exact3d", 3, Method::nearest_exact);
  add_upsample(pack, "aten::upsample_linear1d", 1, Method::linear);
  add_upsample(pack, "aten::upsample_bilinear2d", 2, Method::linear);
  add_upsample(pack, "aten::upsample_trilinear3d", 3, Method::linear);
  add_upsample(pack, "aten::upsample_bicubic2d", 2, Method::cubic);
  add_upsample(pack, "aten::_upsample_bilinear2d_aa", 2, Method::smooth_linear);
  add_upsample(pack, "aten::_upsample_bicubic2d_aa", 2, Method::smooth_cubic);
  add_upsample(pack, "aten::_upsample_lanczos2d_aa", 2, Method::smooth_lanczos);
}

}  // namespace opweave::opset9::resize_rules
