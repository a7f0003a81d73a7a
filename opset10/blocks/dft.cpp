// The block for ONNX's DFT, which arrives at opset 17.
#include "plugins/common/dft.hpp"

namespace opweave::opset10::dft_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.rule("weave::dft", since(17), dft_rule([](Context& cx, Value signal, std::int64_t axis, bool half) {
              return cx.op("DFT", {signal}, {{"axis", axis}, {"inverse", 0}, {"onesided", half ? 1 : 0}});
            }));
}

}  // namespace opweave::opset10::dft_blocks
