// Convolutions.
#include "plugins/common/convolution.hpp"

namespace opweave::opset10::convolution_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("ConvTranspose"), since(11), "an odd automatic pad goes to the other side now");
  pack.rule("weave::conv_transpose", since(11), common::conv_transpose_with_pads);
}

}  // namespace opweave::opset10::convolution_blocks
