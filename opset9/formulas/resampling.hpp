// Which elements PyTorch's resizing reads for each sample, and with what weights.
#pragma once

#include <cmath>
#include <numbers>

#include "opset9/formulas/interpolation.hpp"

namespace opweave::opset9::resampling {

using namespace common;

enum class Method : std::uint8_t { nearest, nearest_exact, linear, cubic, smooth_linear, smooth_cubic, smooth_lanczos };

/// One spatial axis.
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

inline bool is_nearest(Method method) { return method == Method::nearest || method == Method::nearest_exact; }

/// The distance between samples, in input elements.
inline Value step_of(Context& cx, const Axis& axis, bool align_corners, DType dtype) {
  if (align_corners) return cx.tensor(axis.from - 1, dtype) * min(axis.to - 1, 1) / max(axis.to - 1, 1);
  return axis.factor ? cx.tensor(1 / *axis.factor, dtype) : cx.tensor(axis.from, dtype) / axis.to;
}

inline Value step_or_copy(Context& cx, const Axis& axis, bool align_corners, DType dtype) {
  const Value step = step_of(cx, axis, align_corners, dtype);
  return axis.may_keep_size_by_rounding() ? where(equal(cx.tensor(axis.to), axis.from), 1, step) : step;
}

inline Value nearest_positions(Context& cx, const Axis& axis, Value step, bool exact) {
  const Value outputs = cx.cast(weave::iota(cx, axis.to), f32);
  return at_most(cx, cx.cast((exact ? outputs + 0.5 : outputs) * step, i64), axis.from - 1);
}

inline Value lanczos(Context& cx, Value distance) {
  const Value angle = distance * std::numbers::pi;
  const Value wave = cx.op("Sin", {angle}) * cx.op("Sin", {angle / 3}) * 3 / (angle * angle);
  return where(distance > 0, where(distance < 3, wave, 0), 1);
}

inline Taps plain_taps(Context& cx, const Axis& axis, bool is_cubic, bool align_corners, DType dtype) {
  const Value step = is_cubic ? step_of(cx, axis, align_corners, dtype) : step_or_copy(cx, axis, align_corners, dtype);
  const Value outputs = cx.cast(iota_column(cx, axis.to), dtype);
  const Value centers = align_corners ? outputs * step : (outputs + 0.5) * step - 0.5;
  return is_cubic ? cubic_taps(cx, centers) : linear_taps(cx, centers);
}

/// With antialiasing the kernel widens when shrinking, and leaves out what lies outside the input.
inline Taps smooth_taps(Context& cx, const Axis& axis, Method method, bool align_corners, DType dtype) {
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

/// Whether blending leaves the axis as it is.
inline bool copies(const Axis& axis, Method method) {
  return axis.keeps_size() && (!axis.factor || method != Method::cubic);
}

inline Taps taps_of(Context& cx, const Axis& axis, Method method, bool align_corners, DType dtype) {
  if (method >= Method::smooth_linear) return smooth_taps(cx, axis, method, align_corners, dtype);
  return plain_taps(cx, axis, method == Method::cubic, align_corners, dtype);
}

/// How the schemas end that take one factor for each axis.
inline std::string last_parameters(int axes, Method method) {
  const std::string corners = is_nearest(method) ? "" : "bool align_corners, ";
  if (axes == 1) return corners + "float? scales=None";
  return corners + (axes == 3 ? "float? scales_d=None, " : "") + "float? scales_h=None, float? scales_w=None";
}

}  // namespace opweave::opset9::resampling
