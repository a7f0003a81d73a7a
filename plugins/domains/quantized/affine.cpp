// torchao's quantization in blocks of any shape, and the products of 8-bit matrices that its layers call.
#include "affine.hpp"

#include <cmath>

#include "linear.hpp"

namespace opweave::quantized {
namespace {

using Optional = std::optional<Value>;

/// A tensor cut into blocks, each of which has a scale of its own.
struct Blocks {
  Sizes widths;      ///< of one block
  Sizes counts;      ///< of the blocks along each axis
  Sizes split;       ///< the tensor's shape, with two axes for one that has several blocks of several elements
  Ints inner;        ///< the axes of `split` that run within a block
  Sizes parameters;  ///< `split` with 1 for those
  Sizes outer;       ///< `split` without those

  Blocks(Value x, Sizes block) : widths(std::move(block)) {
    if (std::ssize(widths) != x.rank()) decline("needs a block size for each axis");
    for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
      const SymInt size = x.size(axis);
      const SymInt width = widths[axis];
      if (width.highest() < 1 || (size.known() && width.known() && *size % *width != 0))
        decline("the blocks do not divide the tensor");
      counts.push_back(width.same_as(size) ? 1 : size / width);
      if (width.is(1) || !width.same_as(size)) {
        for (Sizes* shape : {&split, &parameters, &outer}) shape->push_back(counts.back());
      }
      if (width.is(1)) continue;
      inner.push_back(std::ssize(split));
      split.push_back(width);
      parameters.emplace_back(1);
    }
  }

  /// The axes along which there are several blocks.
  [[nodiscard]] Ints divided() const {
    Ints axes;
    for (std::int64_t axis = 0; axis < std::ssize(counts); ++axis) {
      if (!counts[axis].is(1)) axes.push_back(axis);
    }
    return axes;
  }

  /// Whether each block is a run of elements in row-major order.
  [[nodiscard]] bool are_runs() const {
    return inner.empty() ||
           std::all_of(parameters.begin() + inner.front(), parameters.end(), [](SymInt count) { return count.is(1); });
  }

  /// The grid for a whole tensor or along one axis, if that is what the blocks are.
  [[nodiscard]] std::optional<Grid> simple_grid(Context& cx, Value scale, Optional zero_point) const {
    const Ints axes = divided();
    if (axes.empty()) return uniform_grid(cx, scale, zero_point ? Arg(*zero_point) : Arg(0));
    if (axes.size() == 1 && widths[axes[0]].is(1)) return channel_grid(cx, scale, zero_point, axes[0]);
    return std::nullopt;
  }

  /// The axis along which a block extends, if there is just one.
  [[nodiscard]] std::int64_t only_axis() const {
    if (inner.size() != 1) decline("the blocks extend along several axes");
    return std::ranges::find_if_not(widths, [](SymInt width) { return width.is(1); }) - widths.begin();
  }

  /// A scale or a zero point, to broadcast against `split`.
  [[nodiscard]] Value spread(Context& cx, Value parameter) const { return weave::reshape(cx, parameter, parameters); }
};

bool is_float8(DType dtype) { return is_floating(dtype) && bytes_of(dtype) == 1; }

/// The default of torchao's operators, which a schema has no notation for.
constexpr DType usual_float8 = f8e4m3fn;

double largest_float8(DType dtype) {
  if (!is_float8(dtype)) decline("needs a dtype of integers or of 8-bit floats");
  if (dtype == f8e4m3fn) return 448;
  return dtype == f8e4m3fnuz ? 240 : 57344;
}

/// The levels between two bounds, each of which is the dtype's own if it is none.
Levels levels_between(DType dtype, const Scalar& low, const Scalar& high) {
  const auto largest = is_integer(dtype) ? 0 : static_cast<std::int64_t>(largest_float8(dtype));
  const Levels all = is_integer(dtype) ? Levels::of(dtype) : Levels{dtype, -largest, largest};
  const auto bound = [](const Scalar& given, std::int64_t fallback) {
    const double number = given.value_or(static_cast<double>(fallback));
    if (!(std::abs(number) <= 0x1p32) || number != std::floor(number)) decline("needs bounds that are 32-bit integers");
    return static_cast<std::int64_t>(number);
  };
  return {dtype, bound(low, all.lowest), bound(high, all.highest)};
}

Value converted(Context& cx, Value x, DType dtype) { return cx.call("aten::to.dtype", {x, dtype}); }

/// Parameters that are chosen at run time get PyTorch's own arithmetic: runtimes have no fused kernels for them.
void require_fixed(Context& cx, Value scale, Optional zero_point) {
  if (!is_fixed(cx, scale) || (zero_point && !is_fixed(cx, *zero_point))) decline("the parameters are not constants");
}

// Quantizing

Value quantize_as_nodes(Context& cx, Value x, const Sizes& block, Value scale, Optional zero_point, DType dtype,
                        const Scalar& low, const Scalar& high) {
  require_fixed(cx, scale, zero_point);
  if (scale.dtype() != f32 || x.dtype() == f64 || !is_integer(dtype)) decline("the steps round to another precision");
  const Blocks blocks(x, block);
  const Levels levels = levels_between(dtype, low, high);
  if (const std::optional<Grid> grid = blocks.simple_grid(cx, scale, zero_point)) return quantize(cx, x, *grid, levels);
  if (!blocks.are_runs()) decline("the blocks are not runs of elements");
  return quantize_groups(cx, x, {scale, zero_point.value_or(Value())}, levels, product(block));
}

Value quantize_as_written(Context& cx, Value x, const Sizes& block, Value scale, Optional zero_point, DType dtype,
                          const Scalar& low, const Scalar& high) {
  const Blocks blocks(x, block);
  const Levels levels = levels_between(dtype, low, high);
  const Value per_unit = cx.call("aten::reciprocal", {blocks.spread(cx, scale)});
  Value steps = cx.call("aten::round", {cx.call("aten::mul.Tensor", {weave::reshape(cx, x, blocks.split), per_unit})});
  if (zero_point) steps = cx.call("aten::add.Tensor", {steps, blocks.spread(cx, *zero_point)});
  return converted(cx, weave::reshape(cx, clamped(cx, steps, levels.lowest, levels.highest), x.shape()), dtype);
}

// Dequantizing

Value dequantize_on(Context& cx, Value q, const Blocks& blocks, Value scale, Optional zero_point) {
  require_fixed(cx, scale, zero_point);
  if (scale.dtype() == f64) decline("the product is a float64");
  if (const std::optional<Grid> grid = blocks.simple_grid(cx, scale, zero_point)) return dequantize(cx, q, *grid);
  if (blocks.are_runs()) return dequantize_groups(cx, q, {scale, zero_point.value_or(Value())}, product(blocks.widths));
  const std::int64_t axis = blocks.only_axis();
  const Value zeros = zero_point ? weave::reshape(cx, *zero_point, blocks.counts) : Value();
  return dequantize_blocks(cx, q, {weave::reshape(cx, scale, blocks.counts), zeros, axis}, *blocks.widths[axis]);
}

Value dequantize_as_nodes(Context& cx, Value q, const Sizes& block, Value scale, Optional zero_point, DType /*dtype*/,
                          const Scalar& /*low*/, const Scalar& /*high*/, DType result) {
  // PyTorch subtracts in the result's dtype, and 16-bit floats hold the differences of 8-bit integers only.
  const bool subtracts_exactly = bytes_of(q.dtype()) == 1 && (!zero_point || is_integer(zero_point->dtype()));
  if (result != f32 && !subtracts_exactly) decline("the levels round to 16 bits");
  return cx.cast(dequantize_on(cx, q, Blocks(q, block), scale, zero_point), result);
}

Value dequantize_as_written(Context& cx, Value q, const Sizes& block, Value scale, Optional zero_point, DType /*dtype*/,
                            const Scalar& /*low*/, const Scalar& /*high*/, DType result) {
  const Blocks blocks(q, block);
  Value steps = weave::reshape(cx, converted(cx, q, result), blocks.split);
  if (zero_point) steps = steps - converted(cx, blocks.spread(cx, *zero_point), result);
  const Value real = cx.call("aten::mul.Tensor", {steps, blocks.spread(cx, scale)});
  return converted(cx, weave::reshape(cx, real, q.shape()), result);
}

/// The blocks of `x` that a scale of fewer elements implies.
Blocks blocks_under(Value x, Value scale) {
  Sizes widths = x.shape();
  if (scale.numel().is(1)) return {x, widths};
  if (scale.rank() != x.rank()) decline("needs a scale with one element, or with the rank of the tensor");
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (scale.size(axis).is(1)) continue;
    widths[axis] =
        scale.size(axis).same_as(widths[axis]) ? 1 : *widths[axis] / std::max<std::int64_t>(*scale.size(axis), 1);
  }
  return {x, widths};
}

Value dequantize_float8(Context& cx, Value q, Value scale, DType result) {
  if (scale.rank() > q.rank()) decline("the scale has more axes than the tensor");
  const Args arguments{q, blocks_under(q, scale).widths, scale, Arg(), q.dtype(), Arg(), Arg(), f32};
  return cx.cast(cx.call("torchao::dequantize_affine", arguments), result);
}

Value quantize_float8(Context& cx, Value x, Value scale, std::optional<DType> float8) {
  if (scale.rank() > x.rank()) decline("the scale has more axes than the tensor");
  const DType dtype = float8.value_or(usual_float8);
  const Blocks blocks = blocks_under(x, scale);
  const Value steps =
      cx.call("aten::div.Tensor", {weave::reshape(cx, cx.cast(x, f32), blocks.split), blocks.spread(cx, scale)});
  const double largest = largest_float8(dtype);
  return converted(cx, weave::reshape(cx, clamped(cx, steps, -largest, largest), x.shape()), dtype);
}

// Choosing parameters

Value divided(Context& cx, Value x, double by) { return cx.call("aten::div.Tensor", {x, by}); }

Blocks blocks_to_reduce(Value x, const Sizes& block) {
  Blocks blocks(x, block);
  if (blocks.inner.empty() && !x.numel().is(1)) decline("needs blocks of more than one element");
  return blocks;
}

std::pair<Value, Value> choose_parameters(Context& cx, Value x, std::string_view mapping, Sizes block, DType dtype,
                                          const Scalar& lowest, const Scalar& highest, std::optional<double> eps,
                                          std::optional<DType> scale_dtype, std::optional<DType> zero_dtype,
                                          bool keepdim) {
  // The rank of the results depends on whether a block spans its axis.
  for (std::int64_t axis = 0; !keepdim && axis < std::min(x.rank(), std::ssize(block)); ++axis) {
    if (block[axis].known() || block[axis].same_as(x.size(axis))) continue;
    cx.require(block[axis], "==", x.size(axis));
    block[axis] = x.size(axis);
  }
  const Blocks blocks = blocks_to_reduce(x, block);
  const Levels levels = levels_between(dtype, lowest, highest);
  const auto low = static_cast<double>(levels.lowest);
  const auto high = static_cast<double>(levels.highest);
  const Extent extent(cx, weave::reshape(cx, x, blocks.split), blocks.inner);
  const Sizes& shape = keepdim ? blocks.counts : blocks.outer;
  const auto bounded = [&](Value step) {
    return clamped(cx, step, eps.value_or(x.dtype() == f16 ? 0x1p-14 : 0x1p-126), {});
  };
  const auto as_scale = [&](Value step) {
    return cx.cast(weave::reshape(cx, step, shape), scale_dtype.value_or(x.dtype()));
  };

  if (mapping == "ASYMMETRIC") {
    const Value scale = bounded(divided(cx, extent.greatest - extent.least, high - low));
    const Value zero_point = clamped(cx, low - cx.call("aten::round", {extent.least / scale}), low, high);
    return {as_scale(scale), converted(cx, weave::reshape(cx, zero_point, shape), zero_dtype.value_or(i32))};
  }
  Value step;
  if (mapping == "SYMMETRIC") {
    step = divided(cx, extent.magnitude(), (high - low) / 2);
  } else if (mapping == "SYMMETRIC_NO_CLIPPING_ERR") {
    const Value below = divided(cx, extent.least, low);
    const Value above = divided(cx, extent.greatest, high);
    step = where(below > above, below, above);
  } else {
    decline("does not know the mapping " + std::string(mapping));
  }
  const Value middle = cx.tensor((levels.lowest + levels.highest + 1) / 2, x.dtype());
  return {as_scale(bounded(step)), weave::expand(cx, converted(cx, middle, zero_dtype.value_or(x.dtype())), shape)};
}

Value choose_float8_scale(Context& cx, Value x, const Sizes& block, std::optional<DType> float8, DType scale_dtype,
                          const Scalar& least, const Scalar& most) {
  if (scale_dtype != f32) decline("needs float32 scales");
  const Blocks blocks = blocks_to_reduce(x, block);
  Value magnitude =
      weave::reduce(cx, "ReduceMax", cx.op("Abs", {weave::reshape(cx, x, blocks.split)}), blocks.inner, true);
  if (!least.is_none() || !most.is_none()) magnitude = clamped(cx, magnitude, least, most);
  return cx.cast(
      weave::reshape(cx, divided(cx, magnitude, largest_float8(float8.value_or(usual_float8))), blocks.counts), f32);
}

// Products, and the layers that models spell out

Value scaled_matrices(Context& cx, Value a, Value b, Value a_scale, Value b_scale, Optional bias, Optional result_scale,
                      std::optional<DType> result, bool /*fast*/) {
  if (result_scale) decline("takes no scale for its result");
  if (!is_float8(a.dtype()) || !is_float8(b.dtype())) decline("needs matrices of 8-bit floats");
  const auto is_vector = [](Value scale, std::int64_t single) {
    return scale.dtype() == f32 && (scale.numel().is(1) || (scale.rank() == 2 && scale.size(single).is(1)));
  };
  if (!is_vector(a_scale, 1) || !is_vector(b_scale, 0)) decline("needs a float32 scale for each matrix, row or column");
  const Value rows = cx.cast(a, f32) * weave::reshape(cx, a_scale, {a_scale.numel(), 1});
  const Value columns = dequantize_float8(cx, b, weave::reshape(cx, b_scale, {1, b_scale.numel()}), f32);
  const Value y = cx.call("aten::mm", {rows, columns});
  return converted(cx, bias ? y + cx.cast(*bias, f32) : y, result.value_or(a.dtype()));
}

/// `levels` is [outputs, inputs], with a scale for each output or one for all.
Value scaled_linear(Context& cx, Value x, Value levels, Value scales) {
  if (!scales.numel().is(1) && !scales.numel().same_as(levels.size(0))) decline("needs a scale for each output");
  const Grid grid = scales.numel().is(1) ? uniform_grid(cx, scales, 0) : channel_grid(cx, scales, {}, 0);
  return cx.cast(cx.call("aten::linear", {cx.cast(x, f32), dequantize(cx, levels, grid)}), x.dtype());
}

/// `pairs` is [outputs, inputs / 2], with the earlier level of each two in the low half of a byte. `parameters` is
/// [groups, outputs, 2]: a scale, and the real number of the middle level.
Value int4_linear(Context& cx, Value x, Value pairs, std::int64_t group, Value parameters) {
  constexpr int count = 16;
  const Value bytes = weave::unsqueeze(cx, cx.cast(pairs, i32), {2});
  const Value high = bytes / count;
  const Value levels = cx.cast(weave::concat(cx, {bytes - (high * count), high}, 2) - (count / 2), i8);
  const Value of_rows = weave::reshape(cx, weave::permute(cx, parameters, {1, 0, 2}), {parameters.numel() / 2, 2});
  const Values columns = weave::split(cx, cx.cast(of_rows, f32), 1, {1, 1});
  const Value steps =
      dequantize(cx, weave::reshape(cx, levels, {of_rows.size(0), group}), channel_grid(cx, columns[0], {}, 0));
  const Value weight = weave::reshape(cx, steps + columns[1], {pairs.size(0), pairs.size(1) * 2});
  return cx.cast(cx.call("aten::linear", {cx.cast(x, f32), weight}), x.dtype());
}

Value scaled_product(Context& cx, Value x, Value levels, Value scales) {
  if (!is_fixed(cx, levels) || !is_fixed(cx, scales)) decline("the levels and their scales are no weights");
  return scaled_linear(cx, x, weave::permute(cx, levels, {1, 0}), scales);
}

/// What is proven of the elements of a tensor.
struct Bounds {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
  bool whole = false;

  [[nodiscard]] bool fit(DType dtype) const {
    const Levels all = Levels::of(dtype);
    return whole && low >= static_cast<double>(all.lowest) && high <= static_cast<double>(all.highest);
  }
};

Bounds bounds_of(const Args& numbers) {
  Bounds bounds{HUGE_VAL, -HUGE_VAL, true};
  for (const Arg& element : numbers) {
    if (!element.is_literal()) return {};
    const auto number = element.as<double>();
    bounds = {std::min(bounds.low, number), std::max(bounds.high, number),
              bounds.whole && number == std::floor(number)};
  }
  return bounds;
}

Bounds bounds_of(Context& cx, Value x, int depth = 12) {
  if (!x || depth == 0) return {};
  if (const std::optional<Args> known = x.elements()) return bounds_of(*known);
  if (x.dtype() == i8 || x.dtype() == u8)
    return bounds_of(Args{Levels::of(x.dtype()).lowest, Levels::of(x.dtype()).highest});
  const OnnxNode maker = cx.producer(x);
  const auto operand = [&](std::size_t i) {
    return i < maker.inputs.size() ? bounds_of(cx, maker.inputs[i], depth - 1) : Bounds();
  };
  if (maker.op == "Reshape" || maker.op == "Unsqueeze" || maker.op == "Squeeze" || maker.op == "Expand")
    return operand(0);
  Bounds bounds{.whole = is_integer(x.dtype()) || maker.op == "Round"};
  if (maker.op == "Cast") {
    // The dtypes of 16 bits or more hold all 8-bit integers.
    const Bounds before = operand(0);
    if (bytes_of(x.dtype()) > 1 && (before.fit(i8) || before.fit(u8))) bounds = before;
    bounds.whole = bounds.whole || before.whole;
  } else if (maker.op == "Add") {
    bounds.whole = operand(0).whole && operand(1).whole;
  } else if (maker.op == "Clip") {
    const Bounds low = operand(1);
    const Bounds high = operand(2);
    bounds = {std::min(low.low, high.low), high.high, operand(0).whole && low.whole && high.whole};
  }
  return is_unsigned(x.dtype()) && bounds.low < 0 ? Bounds{.whole = true} : bounds;
}

/// The 8-bit dtype that holds both the levels and their zero points.
DType dtype_for(Context& cx, Value levels, Optional zero_point) {
  if (is_float8(levels.dtype()) && !zero_point) return levels.dtype();
  for (const DType dtype : {i8, u8}) {
    if (bounds_of(cx, levels).fit(dtype) && (!zero_point || bounds_of(cx, *zero_point).fit(dtype))) return dtype;
  }
  decline("the levels and their zero points are not proven to be 8-bit integers");
}

/// (levels - zero_point) * scale
Value scaled_weight(Context& cx, Value levels, Value scale, Optional zero_point, DType result) {
  const DType dtype = dtype_for(cx, levels, zero_point);
  if (!is_fixed(cx, levels) || levels.rank() < 2 || scale.rank() != levels.rank()) decline("the levels are no weight");
  for (std::int64_t axis = 0; axis < levels.rank(); ++axis) {
    const SymInt count = scale.size(axis);
    if (!count.is(1) && !count.same_as(levels.size(axis))) decline("the scales broadcast the levels");
    if (zero_point && (zero_point->rank() != scale.rank() || !zero_point->size(axis).same_as(count)))
      decline("the zero points are not shaped like the scales");
  }
  if (zero_point) zero_point = cx.cast(*zero_point, dtype);
  return cx.cast(dequantize_on(cx, cx.cast(levels, dtype), blocks_under(levels, scale), scale, zero_point), result);
}

Value integer_product(Context& cx, Value a, Value b) {
  if (!cx.about(OPW_ABOUT_WORKAROUND, "int8-overflow").as<bool>()) return cx.op("MatMulInteger", {a, b});
  // The kernels for two uint8 operands do not saturate.
  constexpr int shift = 128;
  const auto levels = [&](Value x) { return x.dtype() == u8 ? x : cx.cast(cx.cast(x, i32) + shift, u8); };
  const auto zero_point = [&](Value x) { return cx.tensor(x.dtype() == u8 ? 0 : shift, u8); };
  return cx.op("MatMulInteger", {levels(a), levels(b), zero_point(a), zero_point(b)});
}

}  // namespace

void add_affine(Pack& pack) {
  const std::string grid = "(Tensor input, SymInt[] block_size, Tensor scale, Tensor? zero_point, ";
  const std::string range = "Scalar? quant_min=None, Scalar? quant_max=None";
  pack.op("torchao::quantize_affine" + grid + "ScalarType output_dtype, " + range + ") -> Tensor")
      .rule(since(9), quantize_as_nodes)
      .rule(since(9), quantize_as_written);
  pack.op("torchao::dequantize_affine" + grid + "ScalarType input_dtype, " + range +
          ", ScalarType output_dtype=6) -> Tensor")
      .rule(since(9), dequantize_as_nodes)
      .rule(since(9), dequantize_as_written);
  pack.op("torchao::choose_qparams_affine(Tensor? input, str mapping_type, SymInt[] block_size, "
          "ScalarType target_dtype, " +
          range +
          ", float? eps=None, ScalarType? scale_dtype=None, ScalarType? zero_point_dtype=None, bool keepdim=False) -> "
          "(Tensor, Tensor)")
      .rule(since(9), choose_parameters);

  pack.op("torchao::choose_scale_float8(Tensor tensor, SymInt[] block_size, ScalarType? float8_dtype=None, "
          "ScalarType scale_dtype=6, float? hp_value_lb=None, float? hp_value_ub=None) -> Tensor")
      .rule(since(9), choose_float8_scale);
  pack.op("torchao::quantize_affine_float8_non_decomposed(Tensor tensor, Tensor scale, ScalarType? float8_dtype=None) "
          "-> "
          "Tensor")
      .rule(since(9), quantize_float8);
  pack.op("torchao::dequantize_affine_float8_non_decomposed(Tensor tensor, Tensor scale, ScalarType output_dtype=6) -> "
          "Tensor")
      .rule(since(9), dequantize_float8);

  pack.op("aten::_scaled_mm(Tensor self, Tensor mat2, Tensor scale_a, Tensor scale_b, Tensor? bias=None, "
          "Tensor? scale_result=None, ScalarType? out_dtype=None, bool use_fast_accum=False) -> Tensor")
      .rule(since(9), scaled_matrices);
  pack.op("aten::_weight_int8pack_mm(Tensor self, Tensor mat2, Tensor scales) -> Tensor").rule(since(9), scaled_linear);
  pack.op("aten::_weight_int4pack_mm_for_cpu(Tensor self, Tensor mat2, int qGroupSize, Tensor qScaleAndZeros) -> "
          "Tensor")
      .rule(since(9), [](Context&, const AllArguments&) {
        decline(
            "the order of its levels depends on the processor that packed them, which a file does not record; pass the "
            "model to opweave.export");
      });
  // What a live capture puts in its place.
  pack.op("weave::int4_linear(Tensor x, Tensor pairs, int group, Tensor parameters) -> Tensor")
      .rule(since(9), int4_linear);

  // What the patterns in opset9/aten/layers/observers.cpp find.
  pack.op("weave::scaled_product(Tensor x, Tensor levels, Tensor scales) -> Tensor").rule(since(9), scaled_product);
  pack.op("weave::scaled_weight(Tensor levels, Tensor scale, Tensor? zero_point, ScalarType result) -> Tensor")
      .rule(since(9), scaled_weight);
  pack.op("weave::integer_product(Tensor a, Tensor b) -> Tensor").rule(since(10), integer_product);
}

}  // namespace opweave::quantized
