// Layer, RMS, group and weight normalization. Those that keep running statistics are in batch_norm.cpp.
#include "opset9/formulas/normalization.hpp"

#include "opset9/formulas/moments.hpp"

namespace opweave::opset9::normalization_rules {
namespace {

using namespace common;
using namespace normalization_formulas;

Ints last_axes(Value x, std::size_t count) { return count_up(x.rank() - static_cast<std::int64_t>(count), x.rank()); }

Value layer_norm(Context& cx, Value x, const Sizes& shape, Parameter weight, Parameter bias, double eps) {
  // LayerNormalization accumulates in float32 at most.
  if (x.dtype() == f64) return layer_norm_formula(cx, x, last_axes(x, shape.size()), weight, bias, eps);
  const DType dtype = parameter_dtype(x, {weight, bias});
  const Value y =
      cx.op("LayerNormalization",
            {cx.cast(x, dtype), or_full(cx, weight, shape, 1, dtype), bias ? cx.cast(*bias, dtype) : Value()},
            {{"axis", -std::ssize(shape)}, {"epsilon", eps}});
  return cx.cast(y, x.dtype());
}

// The normalized tensor, then the mean and the reciprocal deviation of `x` over `axes`, if anything reads them.
Arg with_statistics(Context& cx, Value normalized, Value x, const Ints& axes, double eps, bool keepdim) {
  if (!cx.uses_result(1) && !cx.uses_result(2)) return padded_results({normalized}, 3);
  const Moments moments(cx, x, axes);
  const auto result = [&](Value statistic) {
    return cx.cast(keepdim ? statistic : weave::squeeze(cx, statistic, axes), x.dtype());
  };
  return Arg::tuple({normalized, result(moments.mean), result(1 / moments.deviation(eps))});
}

Arg native_layer_norm(Context& cx, Value x, const Sizes& shape, Parameter weight, Parameter bias, double eps) {
  const Value y = cx.call("aten::layer_norm", {x, shape, weight, bias, eps});
  return with_statistics(cx, y, x, last_axes(x, shape.size()), eps, true);
}

double rms_epsilon(Value x, std::optional<double> eps) {
  return eps.value_or(x.dtype() == f64 ? std::numeric_limits<double>::epsilon()
                                       : std::numeric_limits<float>::epsilon());
}

Value rms_norm(Context& cx, Value x, const Sizes& shape, Parameter weight, std::optional<double> eps) {
  const auto by_formula = [&] {
    return rms_norm_formula(cx, x, last_axes(x, shape.size()), weight, rms_epsilon(x, eps));
  };
  if (parameter_dtype(x, {weight}) != x.dtype()) return by_formula();
  const auto fused = [&] {
    return weave::rms_norm(cx, x, or_full(cx, weight, shape, 1, x.dtype()), rms_epsilon(x, eps));
  };
  return cx.either(fused, by_formula);
}

std::pair<Value, Value> fused_rms_norm(Context& cx, Value x, const Sizes& shape, Parameter weight,
                                       std::optional<double> eps) {
  const Value y = rms_norm(cx, x, shape, weight, eps);
  if (!cx.uses_result(1)) return {y, {}};
  return {y, 1 / root_mean_square(cx, x, last_axes(x, shape.size()), rms_epsilon(x, eps))};
}

Value in_groups(Context& cx, Value x, SymInt groups) {
  const SymInt spatial = x.rank() > 2 ? product(sizes_from(x, 2)) : 1;
  return weave::reshape(cx, x, {x.size(0), groups, x.size(1) / groups * spatial});
}

// ONNX's GroupNormalization has no kernel, and its function body takes the variance as a difference that cancels.
Value group_norm(Context& cx, Value x, SymInt groups, Parameter weight, Parameter bias, double eps) {
  if (x.rank() > 2 && x.size(1).same_as(groups)) return normalize_instances(cx, x, weight, bias, eps);
  const Value wide = cx.cast(x, parameter_dtype(x, {weight, bias}));
  Value y = weave::reshape(cx, normalize_instances(cx, in_groups(cx, wide, groups), {}, {}, eps), x.shape());
  return cx.cast(scale_channels(cx, y, weight, bias), x.dtype());
}

Arg native_group_norm(Context& cx, Value x, Parameter weight, Parameter bias, SymInt /*batch*/, SymInt /*channels*/,
                      SymInt /*spatial*/, SymInt groups, double eps) {
  return with_statistics(cx, group_norm(cx, x, groups, weight, bias, eps), in_groups(cx, x, groups), {2}, eps, false);
}

// Here a `dim` of -1 means the whole tensor, not the last axis.
Value norm_except_dim(Context& cx, Value x, double order, std::int64_t dim) {
  Ints axes = count_up(0, x.rank());
  if (dim != -1) std::erase(axes, x.axis(dim));
  return axes.empty() ? cx.op("Abs", {x}) : vector_norm(cx, x, order, axes, dim != -1);
}

Value weight_norm(Context& cx, Value direction, Value length, std::int64_t dim) {
  return direction * (length / norm_except_dim(cx, direction, 2, dim));
}

std::pair<Value, Value> weight_norm_with_norms(Context& cx, Value direction, Value length, std::int64_t dim) {
  return {cx.call("aten::_weight_norm", {direction, length, dim}), norm_except_dim(cx, widened(cx, direction), 2, dim)};
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, "
          "float eps=1.0000000000000001e-05, bool cudnn_enable=True) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, const Sizes& shape, Parameter weight, Parameter bias, double eps,
                         bool /*cudnn*/) { return layer_norm(cx, x, shape, weight, bias, eps); });
  pack.op("aten::native_layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps) "
          "-> (Tensor, Tensor, Tensor)")
      .rule(since(9), native_layer_norm);
  pack.op("aten::rms_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, float? eps=None) -> Tensor")
      .rule(since(9), rms_norm);
  pack.op("aten::_fused_rms_norm(Tensor input, int[] normalized_shape, Tensor? weight, float? eps) -> (Tensor, Tensor)")
      .rule(since(9), fused_rms_norm);

  pack.op("aten::group_norm(Tensor input, int num_groups, Tensor? weight=None, Tensor? bias=None, "
          "float eps=1.0000000000000001e-05, bool cudnn_enabled=True) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, SymInt groups, Parameter weight, Parameter bias, double eps,
                         bool /*cudnn*/) { return group_norm(cx, x, groups, weight, bias, eps); });
  pack.op("aten::native_group_norm(Tensor input, Tensor? weight, Tensor? bias, SymInt N, SymInt C, SymInt HxW, "
          "int group, float eps) -> (Tensor, Tensor, Tensor)")
      .rule(since(9), native_group_norm);

  pack.op("aten::norm_except_dim(Tensor v, int pow=2, int dim=0) -> Tensor").rule(since(9), norm_except_dim);
  pack.op("aten::_weight_norm(Tensor v, Tensor g, int dim=0) -> Tensor")
      .computes_in_float32()
      .rule(since(9), weight_norm);
  pack.op("aten::_weight_norm_interface(Tensor v, Tensor g, int dim=0) -> (Tensor, Tensor)")
      .rule(since(9), weight_norm_with_norms);
}

}  // namespace opweave::opset9::normalization_rules
