// TorchScript's quantized operators, whose weights are packed into objects.
#pragma once

#include "linear.hpp"

namespace opweave::quantized {

/// Where the reader puts the parts of a packed weight. One of float16 has no scales.
enum Part : std::uint8_t { integers, scales, zero_points, bias, stride, padding, dilation, groups, output_padding };

/// The start of the packed objects' types in a schema.
inline constexpr const char* packed_classes = "__torch__.torch.classes.quantized.";

/// The real numbers of a packed weight, as float32.
Value weight_of(Context& cx, const Arg& packed);

Value convolve(Context& cx, Value x, const Arg& packed);
Value convolve_transposed(Context& cx, Value x, const Arg& packed);

/// The operators on quantized tensors.
void add_packed(Pack& pack);
/// The layers that take and give floats.
void add_dynamic(Pack& pack);

}  // namespace opweave::quantized
