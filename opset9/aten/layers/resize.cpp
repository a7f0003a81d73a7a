// Resizing. Where no ONNX node samples at PyTorch's positions, neighbours are gathered and blended, an axis at a time.
#include "plugins/common/resize.hpp"

#include <cmath>
#include <numeric>

#include "opset9/formulas/resampling.hpp"

namespace opweave::opset9::resize_rules {
namespace {

using namespace common;
using namespace resampling;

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
  return pick(cx, x, axis.index, nearest_positions(cx, axis, step, exact));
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

// With the axis in front, whole rows are gathered, and each sample is a product of its weights with its rows.
Value weighted_sums(Context& cx, Value x, const Axis& axis, const Taps& taps) {
  const Sizes others = shape_with(x, axis.index, {});
  const Value rows = weave::reshape(cx, weave::move_axis(cx, x, axis.index, 0), {axis.from, product(others)});
  const Value members = pick(cx, rows, 0, cx.cast(clamped(cx, taps.positions, 0, axis.from - 1), i64));
  const Value sums = matmul(cx, weave::unsqueeze(cx, taps.weights, {1}), cx.cast(members, taps.weights.dtype()));
  return weave::move_axis(cx, weave::reshape(cx, sums, joined({axis.to}, others)), 0, axis.index);
}

// Gives the weights of taps that lie outside the input to the last tap at that edge. Also returns the largest weight
// on the way there.
std::pair<Value, Value> merged_at_edges(Context& cx, const Taps& taps, SymInt length) {
  const Value at = clamped(cx, taps.positions, 0, length - 1);
  const Value meet = equal(weave::unsqueeze(cx, at, {2}), weave::unsqueeze(cx, at, {1}));
  const Value earlier = weave::iota(cx, at.size(1)) <= iota_column(cx, at.size(1));
  const Value so_far = sum_over(cx, where(meet & earlier, weave::unsqueeze(cx, taps.weights, {1}), 0), {2});
  return {where(cx.call("aten::any.dim", {meet & ~earlier, 2}), 0, so_far), so_far};
}

// PyTorch blends bytes in fixed point, with as many binary digits as keep the largest weight in 16 bits, and rounds
// after each axis.
Value blend_bytes(Context& cx, Value x, const Axis& axis, Method method, bool align_corners) {
  constexpr int most_digits = 22;
  constexpr double limit = 32767.5;
  Taps taps = taps_of(cx, axis, method, align_corners, f64);
  Value measured = taps.weights;
  if (method < Method::smooth_linear) std::tie(taps.weights, measured) = merged_at_edges(cx, taps, axis.from);
  Floats powers;
  for (int digits = 0; digits <= most_digits; ++digits) powers.push_back(std::ldexp(1.0, digits));
  const auto largest = [&](Value all) { return weave::reduce(cx, "ReduceMax", flatten(cx, all), {0}, false); };
  const Value units = cx.tensor(powers, f64);
  const Value unit = largest(where(units * largest(measured) < limit, units, 1));
  taps.weights = cx.op("Floor", {cx.op("Abs", {taps.weights}) * unit + 0.5}) * cx.op("Sign", {taps.weights}) / unit;
  return cx.cast(clamped(cx, weighted_sums(cx, x, axis, taps) + 0.5, 0, 255), u8);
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
  const bool bytes = x.dtype() == u8 && axes.size() == 2;
  if (!bytes && !is_floating(x.dtype())) decline("interpolates only floats, and images of uint8");
  if (method >= Method::smooth_linear && axes[1].to.is(1) && !axes[0].to.is(1) && !axes[0].keeps_size()) {
    decline("when antialiasing to one column, PyTorch repeats the first row; resize the height first, on its own");
  }
  if (align_corners) {
    for (Axis& axis : axes) axis.factor.reset();
  }
  const auto by_gather = [&] {
    Value y = widened(cx, x);
    if (bytes) std::ranges::reverse(axes);
    for (const Axis& axis : axes) {
      if (bytes ? axis.keeps_size() : copies(axis, method)) continue;
      y = bytes ? blend_bytes(cx, y, axis, method, align_corners)
                : weighted_sums(cx, y, axis, taps_of(cx, axis, method, align_corners, y.dtype()));
    }
    return cx.cast(y, x.dtype());
  };
  if (bytes) return by_gather();
  return cx.either([&] { return blend_by_node(cx, x, axes, method, align_corners); }, by_gather);
}

// The operators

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
  pack.op(name + "(Tensor self, SymInt[" + std::to_string(axes) + "] output_size, " + last_parameters(axes, method) +
          ") -> Tensor")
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
