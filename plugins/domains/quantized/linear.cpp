#include "linear.hpp"

namespace opweave::quantized {
namespace {

// One node, whose operands are as ONNX wants them. Each rule takes what its opset adds.

using Axis = std::optional<std::int64_t>;

Value node_in_blocks(Context& cx, const std::string& op, Value x, Value scale, std::optional<Value> zero_point,
                     Axis axis, std::optional<std::int64_t> block) {
  return cx.assume_shape(cx.op(op.c_str(), {x, scale, zero_point}, {{"axis", axis}, {"block_size", block}}), x.shape());
}

Value node_along_axis(Context& cx, const std::string& op, Value x, Value scale, std::optional<Value> zero_point,
                      Axis axis) {
  if (zero_point && bytes_of(zero_point->dtype()) != 1) decline("16-bit levels need opset 21");
  return node_in_blocks(cx, op, x, scale, zero_point, axis, {});
}

Value node_for_tensor(Context& cx, const std::string& op, Value x, Value scale, std::optional<Value> zero_point) {
  return node_along_axis(cx, op, x, scale, zero_point, {});
}

/// ONNX's zero point has the dtype of the levels.
Value stored_zero_point(Context& cx, const Grid& grid, DType dtype) {
  if (dtype == i32 && is_zero(grid.zero_point)) return {};
  if (!is_integer(dtype) || bytes_of(dtype) > 2) decline("ONNX has no zero point of this dtype");
  if (is_zero(grid.zero_point)) return weave::full(cx, grid.scale.shape(), 0, dtype);
  if (!is_integer(grid.zero_point.dtype())) decline("ONNX's zero points are integers");
  const Levels all = Levels::of(dtype);
  for (const Arg& element : grid.zero_point.elements().value_or(Args{})) {
    if (element.is_literal() && (element.as<std::int64_t>() < all.lowest || element.as<std::int64_t>() > all.highest)) {
      decline("the zero point is not one of the levels");
    }
  }
  return cx.cast(grid.zero_point, dtype);
}

Value node(Context& cx, const char* op, Value x, const Grid& grid, DType levels,
           std::optional<std::int64_t> block = {}) {
  const Axis axis = grid.axis ? Axis(x.axis(*grid.axis)) : Axis();
  return cx.call("weave::linear_quantization",
                 {op, x, cx.cast(grid.scale, f32), stored_zero_point(cx, grid, levels), axis, block});
}

/// The scale or the zero point as float32, turned so that it broadcasts against `x`.
Value spread(Context& cx, Value parameter, const Grid& grid, Value x) {
  parameter = cx.cast(parameter, f32);
  if (!grid.axis) return parameter;
  Sizes shape(x.rank() - x.axis(*grid.axis), 1);
  shape.front() = parameter.numel();
  return weave::reshape(cx, parameter, shape);
}

Value quantize_by_node(Context& cx, Value x, const Grid& grid, const Levels& levels,
                       std::optional<std::int64_t> block = {}) {
  if (!is_integer(levels.dtype) || bytes_of(levels.dtype) > 2) decline("QuantizeLinear does not give this dtype");
  const auto quantized = [&](Value y) { return node(cx, "QuantizeLinear", y, grid, levels.dtype, block); };
  if (levels.holds(Levels::of(levels.dtype))) return quantized(x);
  // The node saturates only at the dtype's ends. Clipping first keeps it beside the DequantizeLinear that follows.
  const std::optional<double> scale = grid.scale.number();
  const std::optional<double> zero = grid.zero_point ? grid.zero_point.number() : 0.0;
  if (!scale || !zero || *scale <= 0) return weave::clip(cx, quantized(x), levels.lowest, levels.highest);
  const auto real = [&](std::int64_t level) { return (static_cast<double>(level) - *zero) * *scale; };
  return quantized(weave::clip(cx, x, real(levels.lowest), real(levels.highest)));
}

Value quantize_by_formula(Context& cx, Value x, const Grid& grid, const Levels& levels) {
  Value steps = cx.op("Round", {x * spread(cx, 1 / grid.scale, grid, x)});
  if (!is_zero(grid.zero_point)) steps = steps + spread(cx, grid.zero_point, grid, x);
  return cx.cast(weave::clip(cx, steps, levels.lowest, levels.highest), levels.dtype);
}

Grid reshaped(Context& cx, const Grid& grid, const Sizes& shape, std::int64_t axis) {
  const Value zero_point = is_zero(grid.zero_point) ? Value() : weave::reshape(cx, grid.zero_point, shape);
  return {weave::reshape(cx, grid.scale, shape), zero_point, axis};
}

/// The grid for a node with a block size.
Grid in_blocks(Context& cx, Value x, const Grid& grid, SymInt group) {
  if (x.rank() != 2 || x.size(1).same_as(group))
    decline("quantization in blocks needs a matrix with several groups in each row");
  return reshaped(cx, grid, {x.size(0), x.size(1) / group}, 1);
}

/// Runs `convert` on a matrix that has one row for each group.
template <class Convert>
Value by_rows(Context& cx, Value x, const Grid& grid, SymInt group, const Convert& convert) {
  const SymInt rows = grid.scale.numel();
  return weave::reshape(cx, convert(weave::reshape(cx, x, {rows, group}), reshaped(cx, grid, {rows}, 0)), x.shape());
}

}  // namespace

Levels Levels::of(DType dtype) {
  const std::int64_t count = std::int64_t{1} << (8 * std::min(bytes_of(dtype), 4));
  return is_unsigned(dtype) ? Levels{dtype, 0, count - 1} : Levels{dtype, -count / 2, (count / 2) - 1};
}

Grid uniform_grid(Context& cx, const Arg& scale, const Arg& zero_point) {
  const auto single = [&](const Arg& value, DType dtype) {
    return value.kind() == OPW_TENSOR ? weave::reshape(cx, value.as<Value>(), {}) : cx.tensor(value, dtype);
  };
  return {single(scale, f32), single(zero_point, i64), {}};
}

bool is_zero(Value zero_point) {
  if (!zero_point) return true;
  const std::optional<Args> known = zero_point.elements();
  return known && std::ranges::all_of(*known, [](const Arg& element) { return element.is(0); });
}

Value quantize(Context& cx, Value x, const Grid& grid, const Levels& levels) {
  x = cx.cast(x, f32);
  return cx.either([&] { return quantize_by_node(cx, x, grid, levels); },
                   [&] { return quantize_by_formula(cx, x, grid, levels); });
}

Value dequantize(Context& cx, Value q, const Grid& grid) {
  const auto by_formula = [&] {
    const Value levels = cx.cast(q, f32);
    const Value steps = is_zero(grid.zero_point) ? levels : levels - spread(cx, grid.zero_point, grid, q);
    return steps * spread(cx, grid.scale, grid, q);
  };
  return cx.either([&] { return node(cx, "DequantizeLinear", q, grid, q.dtype()); }, by_formula);
}

Value quantize_groups(Context& cx, Value x, const Grid& grid, const Levels& levels, SymInt group) {
  x = cx.cast(x, f32);
  const auto each_row = [&](Value rows, const Grid& of_rows) { return quantize(cx, rows, of_rows, levels); };
  return cx.either([&] { return quantize_by_node(cx, x, in_blocks(cx, x, grid, group), levels, *group); },
                   [&] { return by_rows(cx, x, grid, group, each_row); });
}

Value dequantize_groups(Context& cx, Value q, const Grid& grid, SymInt group) {
  const auto each_row = [&](Value rows, const Grid& of_rows) { return dequantize(cx, rows, of_rows); };
  return cx.either([&] { return node(cx, "DequantizeLinear", q, in_blocks(cx, q, grid, group), q.dtype(), *group); },
                   [&] { return by_rows(cx, q, grid, group, each_row); });
}

void add_linear(Pack& pack) {
  pack.op("weave::linear_quantization(str op, Tensor x, Tensor scale, Tensor? zero_point, int? axis=None, "
          "int? block=None) -> Tensor")
      .rule(since(10), node_for_tensor)
      .rule(since(13), node_along_axis)
      .rule(since(21), node_in_blocks);
}

}  // namespace opweave::quantized
