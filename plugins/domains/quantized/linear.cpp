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
  // It could be left out, but an optimizer that quantizes the result again would then take the levels for uint8.
  if (is_floating(dtype) && bytes_of(dtype) == 1 && is_zero(grid.zero_point)) {
    const std::vector<std::byte> zeros(*grid.scale.numel());
    return cx.constant(dtype, Arg(grid.scale.shape()).as<Ints>(), zeros.data());
  }
  if (!is_integer(dtype) || bytes_of(dtype) > 2) decline("ONNX has no zero point of this dtype");
  if (!grid.zero_point || !is_integer(grid.zero_point.dtype())) {
    if (!is_zero(grid.zero_point)) decline("ONNX's zero points are integers");
    return weave::full(cx, grid.scale.shape(), 0, dtype);
  }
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

/// Follows the first operand of each node back, for as many steps as choosing a scale takes.
bool is_from_maximum(Context& cx, Value x) {
  constexpr int most_steps = 12;
  for (int step = 0; step < most_steps && x; ++step) {
    const OnnxNode maker = cx.producer(x);
    if (maker.op == "ReduceMax" || maker.op == "ReduceMin") return true;
    x = maker.inputs.empty() ? Value() : maker.inputs.front();
  }
  return false;
}

Value quantize_by_node(Context& cx, Value x, const Grid& grid, const Levels& levels,
                       std::optional<std::int64_t> block = {}) {
  // The node divides by the scale where PyTorch multiplies by its reciprocal, which shows only halfway between levels.
  const bool has_fixed_zero = !grid.zero_point || is_fixed(cx, grid.zero_point);
  if (has_fixed_zero && is_fixed(cx, grid.scale) && is_fixed(cx, x)) decline("the formula folds into integers");
  if (has_fixed_zero && is_from_maximum(cx, grid.scale)) decline("the largest element may lie between two levels");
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

Value in_steps(Context& cx, Value x, const Grid& grid) {
  return x * spread(cx, cx.call("aten::reciprocal", {grid.scale}), grid, x);
}

Value quantize_by_formula(Context& cx, Value x, const Grid& grid, const Levels& levels) {
  Value steps = cx.op("Round", {in_steps(cx, x, grid)});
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

Grid channel_grid(Context& cx, Value scales, std::optional<Value> zero_points, std::int64_t axis) {
  return {weave::reshape(cx, scales, {-1}), zero_points ? weave::reshape(cx, *zero_points, {-1}) : Value(), axis};
}

bool is_fixed(Context& cx, Value x) {
  constexpr std::size_t most_values = 128;
  Values seen{x};
  for (std::size_t i = 0; i < seen.size(); ++i) {
    if (cx.is_constant(seen[i])) continue;
    const OnnxNode maker = cx.producer(seen[i]);
    if (maker.inputs.empty() || !maker.inputs.front() || seen.size() > most_values) return false;
    for (const Value& input : maker.inputs) {
      if (input && std::ranges::none_of(seen, [&](Value other) { return other.same_as(input); })) seen.push_back(input);
    }
  }
  return true;
}

Extent::Extent(Context& cx, Value x, const Ints& axes)
    : least(clamped(cx, weave::reduce(cx, "ReduceMin", x, axes, true), {}, 0)),
      greatest(clamped(cx, weave::reduce(cx, "ReduceMax", x, axes, true), 0, {})) {}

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

Value round_to_grid(Context& cx, Value x, const Grid& grid, const Levels& levels) {
  if (!grid.zero_point || is_integer(grid.zero_point.dtype()))
    return dequantize(cx, quantize(cx, x, grid, levels), grid);
  const Value steps = in_steps(cx, cx.cast(x, f32), grid) + spread(cx, grid.zero_point, grid, x);
  const Value q = weave::clip(cx, cx.op("Round", {steps}), levels.lowest, levels.highest);
  return dequantize(cx, cx.cast(q, levels.dtype), grid);
}

Value dequantize_blocks(Context& cx, Value q, const Grid& grid, std::int64_t block) {
  return node(cx, "DequantizeLinear", q, grid, q.dtype(), block);
}

Value quantize_groups(Context& cx, Value x, const Grid& grid, const Levels& levels, SymInt group) {
  x = cx.cast(x, f32);
  const auto each_row = [&](Value rows, const Grid& of_rows) { return quantize(cx, rows, of_rows, levels); };
  return cx.either([&] { return quantize_by_node(cx, x, in_blocks(cx, x, grid, group), levels, *group); },
                   [&] { return by_rows(cx, x, grid, group, each_row); });
}

Value dequantize_groups(Context& cx, Value q, const Grid& grid, SymInt group) {
  const auto each_row = [&](Value rows, const Grid& of_rows) { return dequantize(cx, rows, of_rows); };
  return cx.either([&] { return dequantize_blocks(cx, q, in_blocks(cx, q, grid, group), *group); },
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
