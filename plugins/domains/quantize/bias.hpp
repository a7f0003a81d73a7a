// The bias of a statically quantized layer.
#pragma once

#include "store.hpp"

namespace opweave::quantize {

/// One number for each output feature. Empty if the layer has no bias that an integer kernel could add.
std::vector<float> bias_of(const Layer& layer);

/// A tensor with the mean of each of a layer's input channels. False if the layer cannot have its bias corrected.
Value channel_means(Context& cx, const Layer& layer);

/// The rounding errors of the weights do not cancel where the inputs have a mean, as they do after a Relu. This is the
/// bias less what they add on average. `means` are those of the input channels; with none the bias stays as it is.
std::vector<float> corrected_bias(const Layer& layer, const Stored& weight, const std::vector<double>& means);

/// DequantizeLinear of int32, in steps of the input's scale times the weight's. Floats, if the target lacks that.
Value stored_bias(Context& cx, const std::vector<float>& bias, const Stored& weight, float input_scale);

}  // namespace opweave::quantize
