// The block for ONNX's DFT, whose axis is an input from opset 20.
#include "plugins/common/dft.hpp"

namespace opweave::opset18::dft_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("DFT"), since(20), "takes its axis as an input now, with another default");
  pack.rule("weave::dft", since(20), common::dft_rule([](Context& cx, Value signal, std::int64_t axis, bool half) {
              return cx.op("DFT", {signal, Arg(), cx.tensor(axis, i64)}, {{"inverse", 0}, {"onesided", half ? 1 : 0}});
            }));
}

}  // namespace opweave::opset18::dft_blocks
