// A quantized tensor reaches these rules as the real numbers that it stands for, so each ends in a quantize and
// dequantize pair. The reader makes sure that no other operator gets one unless that is right for it too.
#include "packed.hpp"

#include "linear.hpp"

namespace opweave::quantized {
namespace {

/// Where the reader puts the parts of a packed weight.
enum Part : std::uint8_t { integers, scales, zero_points, bias, stride, padding, dilation, groups };

Value on_grid(Context& cx, Value x, const Arg& scale, const Arg& zero_point, DType dtype = u8) {
  const Grid grid = uniform_grid(cx, scale, zero_point);
  return dequantize(cx, quantize(cx, x, grid, Levels::of(dtype)), grid);
}

Value finish(Context& cx, Value x, bool relu, const Arg& scale, const Arg& zero_point) {
  // With a zero point of 0, saturation is the ReLU.
  return on_grid(cx, relu && !zero_point.is(0) ? cx.call("aten::relu", {x}) : x, scale, zero_point);
}

Value weight_of(Context& cx, const Arg& packed) {
  if (!packed.is_container()) decline("needs weights that are quantized to integers");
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

void add_layers(Pack& pack, bool relu) {
  const std::string classes = "__torch__.torch.classes.quantized.";
  const auto convolution = [&](const std::string& name, const std::string& type) {
    pack.op(name + "(Tensor qx, " + classes + type +
            "PackedParamsBase packed_weight, float output_scale, int output_zero_point) -> Tensor")
        .rule(since(9), [relu](Context& cx, Value x, const Arg& packed, const Arg& scale, const Arg& zero_point) {
          return finish(cx, convolve(cx, x, packed), relu, scale, zero_point);
        });
  };
  convolution(relu ? "quantized::conv1d_relu" : "quantized::conv1d", "Conv2d");
  convolution(relu ? "quantized::conv2d_relu.new" : "quantized::conv2d.new", "Conv2d");
  convolution(relu ? "quantized::conv3d_relu.new" : "quantized::conv3d.new", "Conv3d");
  pack.op(std::string(relu ? "quantized::linear_relu" : "quantized::linear") + "(Tensor X, " + classes +
          "LinearPackedParamsBase W_prepack, float Y_scale_i, int Y_zero_point_i) -> Tensor Y")
      .rule(since(9), [relu](Context& cx, Value x, const Arg& packed, const Arg& scale, const Arg& zero_point) {
        const Value weight = weight_of(cx, packed);
        return finish(cx, cx.call("aten::linear", {x, weight, packed[bias]}), relu, scale, zero_point);
      });
  pack.op(std::string(relu ? "quantized::add_relu" : "quantized::add") +
          "(Tensor qa, Tensor qb, float scale, int zero_point) -> Tensor qc")
      .rule(since(9), [relu](Context& cx, Value a, Value b, const Arg& scale, const Arg& zero_point) {
        return finish(cx, a + b, relu, scale, zero_point);
      });
}

}  // namespace

void add_packed(Pack& pack) {
  for (const bool relu : {false, true}) add_layers(pack, relu);
  pack.op("aten::quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor")
      .rule(since(9), on_grid);
  for (const char* schema :
       {"aten::dequantize.self(Tensor self) -> Tensor", "aten::dequantize.tensor(Tensor qtensor) -> Tensor"}) {
    pack.op(schema).rule(since(9), [](Context&, Value x) { return x; });
  }
}

}  // namespace opweave::quantized
