// A quantized tensor reaches these rules as the real numbers that it stands for, so each ends in a quantize and
// dequantize pair. The reader makes sure that no other operator gets one unless that is right for it too.
#include "packed.hpp"

#include <cmath>

namespace opweave::quantized {
namespace {

Value on_grid(Context& cx, Value x, const Arg& scale, const Arg& zero_point, DType dtype = u8) {
  return round_to_grid(cx, x, uniform_grid(cx, scale, zero_point), Levels::of(dtype));
}

Value finish(Context& cx, Value x, bool relu, const Arg& scale, const Arg& zero_point) {
  // With a zero point of 0, saturation is the ReLU.
  return on_grid(cx, relu && !zero_point.is(0) ? cx.call("aten::relu", {x}) : x, scale, zero_point);
}

/// Declares an operator whose last two arguments are its result's grid. `compute` gets all of them.
void add_rounded(Pack& pack, const std::string& head, Value (*compute)(Context&, const Args&), bool relu = false) {
  pack.op(head + ", float output_scale, int output_zero_point) -> Tensor")
      .rule(since(9), [compute, relu](Context& cx, const AllArguments& all) {
        const Args& given = all.items;
        return finish(cx, compute(cx, given), relu, given[given.size() - 2], given.back());
      });
}

Value linear(Context& cx, const Args& a) {
  const Value weight = weight_of(cx, a[1]);
  return cx.call("aten::linear", {a[0], weight, a[1][bias]});
}

Value batch_norm(Context& cx, const Args& a) {
  return cx.call("aten::batch_norm", {a[0], a[1], a[2], a[3], a[4], false, 0.0, a[5], false});
}

void add_functions(Pack& pack) {
  add_rounded(pack, "quantized::hardswish(Tensor input",
              [](Context& cx, const Args& a) { return cx.call("aten::hardswish", {a[0]}); });
  add_rounded(pack, "quantized::sigmoid(Tensor qx",
              [](Context& cx, const Args& a) { return cx.call("aten::sigmoid", {a[0]}); });
  add_rounded(pack, "quantized::softmax(Tensor qx, int dim",
              [](Context& cx, const Args& a) { return cx.call("aten::softmax.int", {a[0], a[1]}); });
  add_rounded(pack, "quantized::leaky_relu(Tensor qx, Scalar negative_slope, bool inplace",
              [](Context& cx, const Args& a) { return cx.call("aten::leaky_relu", {a[0], a[1]}); });
  const std::string of_linear = std::string("(Tensor X, ") + packed_classes +
                                "LinearPackedParamsBase W_prepack, float Y_scale_i, int Y_zero_point_i";
  pack.op("quantized::linear_tanh" + of_linear + ") -> Tensor Y")
      .rule(since(9), [](Context& cx, const AllArguments& all) {
        const Args& a = all.items;
        return on_grid(cx, cx.call("aten::tanh", {linear(cx, a)}), a[2], a[3]);
      });
  pack.op("quantized::linear_leaky_relu" + of_linear + ", float negative_slope) -> Tensor Y")
      .rule(since(9), [](Context& cx, const AllArguments& all) {
        const Args& a = all.items;
        return on_grid(cx, cx.call("aten::leaky_relu", {linear(cx, a), a[4]}), a[2], a[3]);
      });
  const std::string affine = "Tensor? weight, Tensor? bias, float eps";
  add_rounded(pack, "quantized::layer_norm(Tensor input, int[] normalized_shape, " + affine,
              [](Context& cx, const Args& a) { return cx.call("aten::layer_norm", {a[0], a[1], a[2], a[3], a[4]}); });
  add_rounded(pack, "quantized::group_norm(Tensor input, int num_groups, " + affine,
              [](Context& cx, const Args& a) { return cx.call("aten::group_norm", {a[0], a[1], a[2], a[3], a[4]}); });
  add_rounded(pack, "quantized::instance_norm(Tensor input, " + affine, [](Context& cx, const Args& a) {
    return cx.call("aten::instance_norm", {a[0], a[1], a[2], Arg(), Arg(), true, 0.0, a[3], false});
  });
  const auto transposed = [&](const std::string& name, const std::string& type) {
    add_rounded(pack, name + "(Tensor qx, " + packed_classes + type + "PackedParamsBase packed_weight",
                [](Context& cx, const Args& a) { return convolve_transposed(cx, a[0].as<Value>(), a[1]); });
  };
  transposed("quantized::conv_transpose1d", "Conv2d");
  transposed("quantized::conv_transpose2d", "Conv2d");
  transposed("quantized::conv_transpose3d", "Conv3d");
  pack.op("quantized::elu(Tensor self, float output_scale, int output_zero_point, Scalar alpha=1, Scalar scale=1, "
          "Scalar input_scale=1) -> Tensor")
      .rule(since(9), [](Context& cx, const AllArguments& all) {
        const Args& a = all.items;
        if (!a[4].is(1) || !a[5].is(1)) decline("takes no scales but 1");
        return on_grid(cx, cx.call("aten::elu", {a[0], a[3]}), a[1], a[2]);
      });
  pack.op("quantized::relu6(Tensor qx, bool inplace=False) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, bool /*inplace*/) {
        return weave::clip(cx, x, 0, 6);  // the reader rounds it to the grid of `x`, and writes it back
      });
  pack.op("quantized::matmul(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor qc")
      .rule(since(9), [](Context& cx, Value a, Value b, const Arg& scale, const Arg& zero_point) {
        return on_grid(cx, cx.call("aten::matmul", {a, b}), scale, zero_point);
      });
}

void add_layers(Pack& pack, bool relu) {
  const auto convolution = [&](const std::string& name, const std::string& type) {
    pack.op(name + "(Tensor qx, " + packed_classes + type +
            "PackedParamsBase packed_weight, float output_scale, int output_zero_point) -> Tensor")
        .rule(since(9), [relu](Context& cx, Value x, const Arg& packed, const Arg& scale, const Arg& zero_point) {
          return finish(cx, convolve(cx, x, packed), relu, scale, zero_point);
        });
  };
  convolution(relu ? "quantized::conv1d_relu" : "quantized::conv1d", "Conv2d");
  convolution(relu ? "quantized::conv2d_relu.new" : "quantized::conv2d.new", "Conv2d");
  convolution(relu ? "quantized::conv3d_relu.new" : "quantized::conv3d.new", "Conv3d");
  pack.op(std::string(relu ? "quantized::linear_relu" : "quantized::linear") + "(Tensor X, " + packed_classes +
          "LinearPackedParamsBase W_prepack, float Y_scale_i, int Y_zero_point_i) -> Tensor Y")
      .rule(since(9), [relu](Context& cx, const AllArguments& all) {
        return finish(cx, linear(cx, all.items), relu, all.items[2], all.items[3]);
      });
  pack.op(std::string(relu ? "quantized::add_relu" : "quantized::add") +
          "(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor qc")
      .rule(since(9), [relu](Context& cx, Value a, Value b, const Arg& scale, const Arg& zero_point) {
        return finish(cx, a + b, relu, scale, zero_point);
      });
  pack.op(std::string(relu ? "quantized::mul_relu" : "quantized::mul") +
          "(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor qc")
      .rule(since(9), [relu](Context& cx, Value a, Value b, const Arg& scale, const Arg& zero_point) {
        return finish(cx, a * b, relu, scale, zero_point);
      });
  pack.op(std::string(relu ? "quantized::cat_relu" : "quantized::cat") +
          "(Tensor[] qx, int dim, float? scale, int? zero_point) -> Tensor")
      .rule(since(9),
            [relu](Context& cx, const Values& parts, std::int64_t axis, const Arg& scale, const Arg& zero_point) {
              if (scale.is_none() || zero_point.is_none()) decline("needs the scale and the zero point of its result");
              return finish(cx, cx.call("aten::cat", {parts, axis}), relu, scale, zero_point);
            });
  for (const char* name : {relu ? "quantized::batch_norm_relu" : "quantized::batch_norm",
                           relu ? "quantized::batch_norm1d_relu" : "quantized::batch_norm1d",
                           relu ? "quantized::batch_norm2d_relu" : "quantized::batch_norm2d",
                           relu ? "quantized::batch_norm3d_relu" : "quantized::batch_norm3d"}) {
    add_rounded(pack,
                std::string(name) + "(Tensor qx, Tensor? weight, Tensor? bias, Tensor mean, Tensor var, float eps",
                batch_norm, relu);
  }
  add_rounded(
      pack,
      std::string(relu ? "quantized::conv2d_add_relu" : "quantized::conv2d_add") + "(Tensor qx, Tensor qaccum, " +
          packed_classes + "Conv2dPackedParamsBase packed_weight",
      [](Context& cx, const Args& a) { return convolve(cx, a[0].as<Value>(), a[2]) + a[1].as<Value>(); }, relu);
}

/// A sum with a number, or a product with one. PyTorch moves or stretches the grid, and keeps the levels if it can.
struct WithNumber {
  double operand;
  double scale;
  std::int64_t zero_point;

  WithNumber(bool adds, const Arg& old_scale, const Arg& old_zero_point, const Arg& number)
      : operand(known(number)), scale(known(old_scale)), zero_point(std::llround(known(old_zero_point))) {
    const std::int64_t top = Levels::of(u8).highest;
    if (!adds) {
      scale = operand == 0 ? 1 : scale * std::abs(operand);
      if (operand <= 0) zero_point = operand == 0 ? 0 : top - zero_point;
      return;
    }
    const double steps = std::nearbyint(operand / scale);
    const double moved = static_cast<double>(zero_point) - steps;
    const auto last = static_cast<double>(top);
    operand = steps * scale;
    scale *= (std::max(moved, last) - std::min(moved, 0.0)) / last;
    zero_point = std::llround(std::clamp(moved, 0.0, last));
  }

  static double known(const Arg& number) {
    const std::optional<double> value = number.kind() == OPW_TENSOR ? number.as<Value>().number() : number.as<double>();
    if (!value || !std::isfinite(*value)) decline("needs a finite number that is known at export");
    return *value;
  }
};

/// The reader calls these in place of quantized::add_scalar and its like, which do not tell the grid of their operand.
void add_numbers(Pack& pack) {
  const std::string operands = "bool adds, Scalar scale, Scalar zero_point, Any number) -> ";
  pack.op("weave::with_number(Tensor x, " + operands + "Tensor")
      .rule(since(9), [](Context& cx, Value x, bool adds, const Arg& scale, const Arg& zero_point, const Arg& number) {
        const WithNumber result(adds, scale, zero_point, number);
        return on_grid(cx, adds ? x + result.operand : x * result.operand, result.scale, result.zero_point);
      });
  pack.op("weave::scale_with_number(" + operands + "float")
      .rule(since(9), [](Context&, bool adds, const Arg& scale, const Arg& zero_point, const Arg& number) {
        return WithNumber(adds, scale, zero_point, number).scale;
      });
  pack.op("weave::zero_point_with_number(" + operands + "int")
      .rule(since(9), [](Context&, bool adds, const Arg& scale, const Arg& zero_point, const Arg& number) {
        return WithNumber(adds, scale, zero_point, number).zero_point;
      });
}

}  // namespace

Value weight_of(Context& cx, const Arg& packed) {
  if (!packed.is_container()) decline("does not know how these weights are packed");
  if (packed[scales].is_none()) return cx.cast(packed[integers].as<Value>(), f32);
  const Grid grid = packed[scales].is_literal() ? uniform_grid(cx, packed[scales], packed[zero_points])
                                                : Grid{packed[scales].as<Value>(), packed[zero_points].as<Value>(), 0};
  return dequantize(cx, packed[integers].as<Value>(), grid);
}

Value convolve(Context& cx, Value x, const Arg& packed) {
  const Value weight = weight_of(cx, packed);
  // The weights of one axis are packed as those of two, the first of size 1.
  const bool lifted = x.rank() + 1 == weight.rank();
  const Value y = cx.call(weight.rank() == 4 ? "aten::conv2d" : "aten::conv3d",
                          {lifted ? weave::unsqueeze(cx, x, {2}) : x, weight, packed[bias], packed[stride],
                           packed[padding], packed[dilation], packed[groups]});
  return lifted ? weave::squeeze(cx, y, {2}) : y;
}

Value convolve_transposed(Context& cx, Value x, const Arg& packed) {
  const Value weight = weight_of(cx, packed);
  if (!packed[scales].is_literal()) decline("needs one scale for the whole weight");
  const bool lifted = x.rank() + 1 == weight.rank();
  const Value y = cx.call(weight.rank() == 4 ? "aten::conv_transpose2d.input" : "aten::conv_transpose3d.input",
                          {lifted ? weave::unsqueeze(cx, x, {2}) : x, weight, packed[bias], packed[stride],
                           packed[padding], packed[output_padding], packed[groups], packed[dilation]});
  return lifted ? weave::squeeze(cx, y, {2}) : y;
}

void add_packed(Pack& pack) {
  for (const bool relu : {false, true}) add_layers(pack, relu);
  pack.op("aten::quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor")
      .rule(since(9), on_grid);
  pack.op("aten::quantize_per_tensor.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, ScalarType dtype) -> "
          "Tensor")
      .rule(since(9), on_grid);
  pack.op("aten::_make_per_tensor_quantized_tensor(Tensor self, float scale, int zero_point) -> Tensor")
      .rule(since(9), [](Context& cx, Value levels, const Arg& scale, const Arg& zero_point) {
        if (levels.dtype() != u8) decline("takes only quint8");
        return dequantize(cx, levels, uniform_grid(cx, scale, zero_point));
      });
  pack.op("weave::levels(Tensor x, Scalar scale, Scalar zero_point, ScalarType dtype) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, const Arg& scale, const Arg& zero_point, DType dtype) {
        return quantize(cx, x, uniform_grid(cx, scale, zero_point), Levels::of(dtype));
      });
  pack.op("aten::quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, ScalarType dtype) -> "
          "Tensor")
      .rule(since(9), [](Context& cx, Value x, Value steps, Value zeros, std::int64_t axis, DType dtype) {
        return round_to_grid(cx, x, channel_grid(cx, cx.cast(steps, f32), zeros, axis), Levels::of(dtype));
      });
  add_functions(pack);
  add_numbers(pack);
  for (const char* schema :
       {"aten::dequantize.self(Tensor self) -> Tensor", "aten::dequantize.tensor(Tensor qtensor) -> Tensor"}) {
    pack.op(schema).rule(since(9), [](Context&, Value x) { return x; });
  }
}

}  // namespace opweave::quantized
