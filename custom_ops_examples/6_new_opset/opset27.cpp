// Opset 27 lets Range take 16-bit floats, and adds LinearAttention and CausalConvWithState.
#include <opweave/pack.hpp>

using namespace opweave;

namespace {

/// A convolution of each channel over its own past, as in Mamba.
Value causal_convolution(Context& cx, Value x, Value weight, std::optional<Value> bias) {
  const auto list = [&](const char* name, const Ints& fallback) {
    return cx.attribute(name).as<std::optional<Ints>>().value_or(fallback);
  };
  if (x.rank() != 3 || !weight.size(1).is(1) || !weight.size(0).same_as(x.size(1)))
    decline("it is not a depthwise convolution over one axis");
  if (list("strides", {1}) != Ints{1} || list("dilations", {1}) != Ints{1}) decline("it has a stride or a dilation");
  if (list("pads", {0, 0}) != Ints{*weight.size(2) - 1, 0}) decline("it is not padded on the left alone");
  const Args results = cx.ops("CausalConvWithState", 2, {x, weight, bias});
  return cx.assume_shape(results[0].as<Value>(), x.shape());
}

}  // namespace

OPWEAVE_PACK(pack, "opset27") {
  pack.covers(27, 27);
  pack.ir_version(since(27), 13);
  pack.harmless(since(27), {"CausalConvWithState", "LinearAttention", "Range"});
  pack.rewrite("Conv", since(27), causal_convolution);
}
