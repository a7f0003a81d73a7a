// The one form of weave::conv_transpose that every opset reads alike.
#pragma once

#include <functional>

#include "layers.hpp"

namespace opweave::common {

inline Value conv_transpose_with_pads(Context& cx, Value x, Value weight, std::optional<Value> bias,
                                      const Ints& strides, const Ints& padding, const Ints& output_padding,
                                      const Ints& dilations, std::int64_t groups) {
  if (!is_floating(x.dtype())) decline("ConvTranspose takes floats only");
  // PyTorch allows more where there is dilation, and onnxruntime then misplaces its windows.
  if (!std::ranges::equal(output_padding, strides, std::less{})) decline("needs less output padding than stride");
  return cx.op("ConvTranspose", {x, weight, bias},
               {{"kernel_shape", static_sizes(sizes_from(weight, 2))},
                {"strides", strides},
                {"pads", joined(padding, padding)},
                {"output_padding", output_padding},
                {"dilations", dilations},
                {"group", groups}});
}

}  // namespace opweave::common
