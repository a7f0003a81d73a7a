// Convolutions.
#include "../opset9/convolution.hpp"

namespace opweave::opset10 {

void add_convolution(Pack& pack) {
  pack.blacklist(onnx_op("ConvTranspose"), since(11), "an odd automatic pad goes to the other side now");
  pack.rule("weave::conv_transpose", since(11), layers::conv_transpose_with_pads);
}

}  // namespace opweave::opset10
