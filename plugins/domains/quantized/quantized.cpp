// The quantized_decomposed operators, which torch.export gives for a quantized model, and fake quantization.
#include "affine.hpp"
#include "linear.hpp"
#include "packed.hpp"

namespace opweave::quantized {
namespace {

using Optional = std::optional<Value>;
using Parameters = std::pair<Value, Value>;  ///< scales and zero points

std::int64_t bound(const Arg& limit) {
  if (limit.kind() != OPW_TENSOR) return limit.as<std::int64_t>();
  const std::optional<double> known = limit.as<Value>().number();
  if (!known) decline("needs a range that is known at export");
  return static_cast<std::int64_t>(*known);
}

// Quantizing

Value quantize_tensor(Context& cx, Value x, const Arg& scale, const Arg& zero_point, const Arg& low, const Arg& high,
                      DType dtype) {
  return quantize(cx, x, uniform_grid(cx, scale, zero_point), {dtype, bound(low), bound(high)});
}

Value quantize_tensor_in_open_range(Context& cx, Value x, Value scale, Value zero_point, Value low, Value high,
                                    DType dtype) {
  if (!is_integer(dtype)) decline("needs a range that is known at export");
  const auto level = [&](Value limit) { return cx.cast(weave::reshape(cx, limit, {}), dtype); };
  return weave::clip(cx, quantize(cx, x, uniform_grid(cx, scale, zero_point), Levels::of(dtype)), level(low),
                     level(high));
}

Value quantize_channels(Context& cx, Value x, Value scales, Value zero_points, std::int64_t axis, std::int64_t low,
                        std::int64_t high, DType dtype) {
  return quantize(cx, x, channel_grid(cx, scales, zero_points, axis), {dtype, low, high});
}

// For tokens and groups PyTorch adds the zero point before it rounds, and ONNX after: an odd one turns every tie.
Value quantize_runs(Context& cx, Value x, Value scales, Value zero_points, const Levels& levels, SymInt run) {
  const Sizes shape = x.shape();
  const auto column = [&](Value parameter) { return weave::reshape(cx, parameter, {parameter.numel(), 1}); };
  const Value rows = weave::reshape(cx, x, {scales.numel(), run});
  if (bytes_of(promote(x.dtype(), scales.dtype())) < 4) {  // each step rounds to 16 bits
    const Value steps = cx.call("aten::mul.Tensor", {rows, cx.call("aten::reciprocal", {column(scales)})});
    const Value q = cx.call("aten::round", {cx.call("aten::add.Tensor", {steps, column(zero_points)})});
    return weave::reshape(cx, cx.cast(clamped(cx, q, levels.lowest, levels.highest), levels.dtype), shape);
  }
  if (!is_zero(zero_points)) {
    x = weave::reshape(cx, cx.cast(rows, f32) + cx.cast(column(zero_points), f32) * cx.cast(column(scales), f32),
                       shape);
  }
  return quantize_groups(cx, x, {scales}, levels, run);
}

/// PyTorch broadcasts the parameters of tokens, so that another shape would mean something else.
SymInt token_width(Value x, Value scales, Value zero_points) {
  if (!scales.size(-1).is(1) || !zero_points.size(-1).is(1) || scales.rank() > x.rank()) {
    decline("needs parameters whose last size is 1");
  }
  return x.size(-1);
}

SymInt group_width(Value x, Value scales, SymInt group) {
  return scales.size(-1).is(1) ? min(group, x.size(-1)) : group;
}

Value quantize_tokens(Context& cx, Value x, Value scales, Value zero_points, std::int64_t low, std::int64_t high,
                      DType dtype) {
  return quantize_runs(cx, x, scales, zero_points, {dtype, low, high}, token_width(x, scales, zero_points));
}

Value quantize_channel_groups(Context& cx, Value x, Value scales, Value zero_points, std::int64_t low,
                              std::int64_t high, DType dtype, SymInt group) {
  return quantize_runs(cx, x, scales, zero_points, {dtype, low, high}, group_width(x, scales, group));
}

// Dequantizing

Value dequantize_tensor(Context& cx, Value q, const Arg& scale, const Arg& zero_point, const Arg& /*low*/,
                        const Arg& /*high*/, DType /*dtype*/, std::optional<DType> result) {
  const Grid grid = uniform_grid(cx, scale, zero_point);
  if (result != f64) return cx.cast(dequantize(cx, q, grid), result.value_or(f32));
  const Value wide_scale = scale.kind() == OPW_TENSOR ? cx.cast(grid.scale, f64) : cx.tensor(scale, f64);
  return (cx.cast(q, f64) - cx.cast(grid.zero_point, f64)) * wide_scale;
}

/// PyTorch subtracts a tensor of zero points in the promoted dtype, where the difference may wrap around.
bool may_wrap(Value q, Optional zero_points, std::int64_t low, std::int64_t high) {
  if (!zero_points || is_zero(*zero_points)) return false;
  const DType dtype = promote(q.dtype(), zero_points->dtype());
  return is_integer(dtype) && bytes_of(dtype) < 4 && !Levels::of(dtype).holds({dtype, low - high, high - low});
}

Value dequantize_channels(Context& cx, Value q, Value scales, Optional zero_points, std::int64_t axis, std::int64_t low,
                          std::int64_t high, DType /*dtype*/, std::optional<DType> result) {
  Grid grid = channel_grid(cx, scales, zero_points, axis);
  if (may_wrap(q, zero_points, low, high)) {
    const Value last = cx.call("aten::sub.Tensor", {weave::move_axis(cx, q, axis, -1), grid.zero_point});
    q = weave::move_axis(cx, last, -1, axis);
    grid.zero_point = {};
  }
  return cx.cast(dequantize(cx, q, grid), result.value_or(f32));
}

Value dequantize_channel_groups(Context& cx, Value q, Value scales, Optional zero_points, std::int64_t low,
                                std::int64_t high, DType /*dtype*/, SymInt group, DType result) {
  group = group_width(q, scales, group);
  if (may_wrap(q, zero_points, low, high)) {
    const SymInt rows = scales.numel();
    const Args operands{weave::reshape(cx, q, {rows, group}), weave::reshape(cx, *zero_points, {rows, 1})};
    q = weave::reshape(cx, cx.call("aten::sub.Tensor", operands), q.shape());
    zero_points.reset();
  }
  return cx.cast(dequantize_groups(cx, q, {scales, zero_points.value_or(Value())}, group), result);
}

Value dequantize_tokens(Context& cx, Value q, Value scales, Value zero_points, std::int64_t low, std::int64_t high,
                        DType dtype, DType result) {
  return dequantize_channel_groups(cx, q, scales, zero_points, low, high, dtype, token_width(q, scales, zero_points),
                                   result);
}

// Fake quantization: there and back, through the smallest dtype that has the levels

Value there_and_back(Context& cx, Value x, const Grid& grid, std::int64_t low, std::int64_t high) {
  for (const DType dtype : {u8, i8, u16, i16, i32}) {
    const Levels levels{dtype, low, high};
    if (Levels::of(dtype).holds(levels)) return cx.cast(round_to_grid(cx, x, grid, levels), x.dtype());
  }
  decline("the range does not fit in 32 bits");
}

Value fake_tensor(Context& cx, Value x, const Arg& scale, const Arg& zero_point, std::int64_t low, std::int64_t high) {
  const Grid grid = uniform_grid(cx, scale, zero_point);
  if (!is_integer(grid.zero_point.dtype())) decline("needs a zero point that is an integer");
  return there_and_back(cx, x, grid, low, high);
}

Value fake_channels(Context& cx, Value x, Value scales, Value zero_points, std::int64_t axis, std::int64_t low,
                    std::int64_t high) {
  return there_and_back(cx, x, channel_grid(cx, scales, zero_points, axis), low, high);
}

/// A learned zero point is a float, of which the nearest level counts.
Value nearest_level(Context& cx, Value zero_point, std::int64_t low, std::int64_t high) {
  return cx.cast(clamped(cx, cx.call("aten::round", {zero_point}), low, high), i32);
}

Value learned_tensor(Context& cx, Value x, Value scale, Value zero_point, std::int64_t low, std::int64_t high,
                     const Arg& /*gradient_factor*/) {
  return fake_tensor(cx, x, scale, nearest_level(cx, zero_point, low, high), low, high);
}

Value learned_channels(Context& cx, Value x, Value scales, Value zero_points, std::int64_t axis, std::int64_t low,
                       std::int64_t high, const Arg& /*gradient_factor*/) {
  return fake_channels(cx, x, scales, nearest_level(cx, zero_points, low, high), axis, low, high);
}

/// The forms that decomposing leaves also return a mask, for the backward pass.
Arg without_mask(Context& cx, Value result) {
  if (cx.uses_result(1)) decline("does not give the mask for the gradient");
  return Arg::tuple({result, Arg()});
}

// Choosing parameters at run time

Parameters as_recorded(Context& cx, Value scales, Value zero_points = {}) {
  return {cx.cast(scales, f64), zero_points ? cx.cast(zero_points, i64) : weave::full(cx, scales.shape(), 0, i64)};
}

Parameters choose_affine(Context& cx, Value x, std::int64_t low, std::int64_t high, double eps, DType /*dtype*/) {
  const Extent extent = Extent::of_all(cx, x);
  const Value scale = clamped(cx, cx.cast((extent.greatest - extent.least) / (high - low), f32), eps, {});
  return as_recorded(cx, scale, clamped(cx, low - cx.op("Round", {cx.cast(extent.least, f32) / scale}), low, high));
}

Parameters choose_symmetric(Context& cx, Value x, std::int64_t low, std::int64_t high, double eps, DType dtype) {
  const Value step = Extent::of_all(cx, x).magnitude() / (static_cast<double>(high - low) / 2);
  return as_recorded(cx, clamped(cx, cx.cast(step, f32), eps, {}), cx.ints(dtype == u8 ? 128 : 0));
}

Parameters choose_symmetric_tokens(Context& cx, Value x, DType dtype) {
  if (dtype != i8) decline("PyTorch takes only int8");
  const Value magnitude = Extent(cx, x, {-1}).magnitude();
  return as_recorded(cx, clamped(cx, x.dtype() == f16 ? cx.cast(magnitude, f32) : magnitude, 1e-5, {}) / 127);
}

// The range is int8's whatever the dtype. The zero point is reckoned from the end that rounds less.
Parameters choose_affine_tokens(Context& cx, Value x, DType /*dtype*/) {
  const auto [dtype, low, high] = Levels::of(i8);
  const Extent extent(cx, x, {-1});
  const double eps = std::numeric_limits<float>::epsilon();
  const Value scale = clamped(cx, (extent.greatest - extent.least) / (high - low), eps, {});
  const Value below = extent.least / scale;
  const Value above = extent.greatest / scale;
  const Value zero_point = where((below + low) + (above + high) > 0, low - below, high - above);
  return as_recorded(cx, scale, cx.op("Round", {clamped(cx, zero_point, low, high)}));
}

void add_decomposed(Pack& pack) {
  const std::string levels = "int quant_min, int quant_max, ScalarType dtype";
  const std::string open_levels = "Tensor quant_min, Tensor quant_max, ScalarType dtype";
  const std::string out_dtype = ", *, ScalarType? out_dtype=None) -> Tensor";

  for (const std::string& head : {"(Tensor input, float scale, int zero_point, " + levels,
                                  ".tensor(Tensor input, Tensor scale, Tensor zero_point, " + levels,
                                  ".tensor2(Tensor input, Tensor scale, Tensor zero_point, " + open_levels}) {
    pack.op("quantized_decomposed::quantize_per_tensor" + head + ") -> Tensor").rule(since(9), quantize_tensor);
    pack.op("quantized_decomposed::dequantize_per_tensor" + head + out_dtype).rule(since(9), dequantize_tensor);
  }
  pack.rule("quantized_decomposed::quantize_per_tensor.tensor2", since(9), quantize_tensor_in_open_range);

  const std::string vectors = "(Tensor input, Tensor scales, Tensor zero_points, ";
  const std::string scales = "(Tensor input, Tensor scales, Tensor? zero_points, ";
  pack.op("quantized_decomposed::quantize_per_channel" + vectors + "int axis, " + levels + ") -> Tensor")
      .rule(since(9), quantize_channels);
  pack.op("quantized_decomposed::dequantize_per_channel" + scales + "int axis, " + levels + out_dtype)
      .rule(since(9), dequantize_channels);
  pack.op("quantized_decomposed::quantize_per_token" + vectors + levels + ") -> Tensor")
      .rule(since(9), quantize_tokens);
  pack.op("quantized_decomposed::dequantize_per_token" + vectors + levels + ", ScalarType output_dtype) -> Tensor")
      .rule(since(9), dequantize_tokens);
  pack.op("quantized_decomposed::quantize_per_channel_group" + vectors + levels + ", int group_size) -> Tensor")
      .rule(since(9), quantize_channel_groups);
  pack.op("quantized_decomposed::dequantize_per_channel_group" + scales + levels +
          ", int group_size, ScalarType output_dtype) -> Tensor")
      .rule(since(9), dequantize_channel_groups);
  pack.op("quantized_decomposed::fake_quant_per_channel" + vectors +
          "int axis, int quant_min, int quant_max) -> Tensor")
      .rule(since(9), fake_channels);

  const std::string of_tensor =
      ".tensor(Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype) -> (Tensor, Tensor)";
  const std::string of_tokens = "(Tensor input, ScalarType dtype) -> (Tensor, Tensor)";
  pack.op("quantized_decomposed::choose_qparams" + of_tensor).rule(since(9), choose_affine);
  pack.op("quantized_decomposed::choose_qparams_symmetric" + of_tensor).rule(since(9), choose_symmetric);
  pack.op("quantized_decomposed::choose_qparams_per_token" + of_tokens).rule(since(9), choose_symmetric_tokens);
  pack.op("quantized_decomposed::choose_qparams_per_token_asymmetric" + of_tokens).rule(since(9), choose_affine_tokens);
  pack.op("quantized_decomposed::_choose_qparams_per_token_asymmetric_impl" + of_tokens)
      .rule(since(9), choose_affine_tokens);
  pack.op("quantized_decomposed::convert_element_type.no_fuse(Tensor input, ScalarType dtype) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, DType dtype) { return cx.call("aten::to.dtype", {x, dtype}); });
}

void add_fake(Pack& pack) {
  const std::string range = "int quant_min, int quant_max) -> Tensor";
  pack.op("aten::fake_quantize_per_tensor_affine(Tensor self, float scale, int zero_point, " + range)
      .rule(since(9), fake_tensor);
  pack.op("aten::fake_quantize_per_tensor_affine.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, " + range)
      .rule(since(9), fake_tensor);
  pack.op("aten::fake_quantize_per_channel_affine(Tensor self, Tensor scale, Tensor zero_point, int axis, " + range)
      .rule(since(9), fake_channels);

  const std::string tensors = "(Tensor self, Tensor scale, Tensor zero_point, ";
  const std::string learned = "int quant_min, int quant_max, float grad_factor=1.) -> Tensor";
  pack.op("aten::_fake_quantize_learnable_per_tensor_affine" + tensors + learned).rule(since(9), learned_tensor);
  pack.op("aten::_fake_quantize_learnable_per_channel_affine" + tensors + "int axis, " + learned)
      .rule(since(9), learned_channels);

  const std::string masked = "int quant_min, int quant_max) -> (Tensor output, Tensor mask)";
  pack.op("aten::fake_quantize_per_tensor_affine_cachemask(Tensor self, float scale, int zero_point, " + masked)
      .rule(since(9), [](Context& cx, Value x, const Arg& scale, const Arg& zero, std::int64_t low, std::int64_t high) {
        return without_mask(cx, fake_tensor(cx, x, scale, zero, low, high));
      });
  pack.op("aten::_fake_quantize_per_tensor_affine_cachemask_tensor_qparams" + tensors + "Tensor fake_quant_enabled, " +
          masked)
      .rule(since(9), [](Context& cx, Value x, Value scale, Value zero, Value on, std::int64_t low, std::int64_t high) {
        if (on.number() != 1) decline("needs fake quantization that is known to be on");
        return without_mask(cx, fake_tensor(cx, x, scale, zero, low, high));
      });
}

}  // namespace
}  // namespace opweave::quantized

OPWEAVE_PACK(pack, "quantized") {
  opweave::quantized::add_linear(pack);
  opweave::quantized::add_decomposed(pack);
  opweave::quantized::add_fake(pack);
  opweave::quantized::add_affine(pack);
  opweave::quantized::add_packed(pack);
  opweave::quantized::add_dynamic(pack);
}
