// The block for ONNX's Reduce operators: all take their axes as an input from opset 18.
#include "plugins/common/reduction_blocks.hpp"

namespace opweave::opset18::reduce_blocks {

using namespace common;

void add_to(Pack& pack) {
  for (const char* op : {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
                         "ReduceMin", "ReduceProd", "ReduceSumSquare"}) {
    pack.blacklist(onnx_op(op), since(18), "takes its axes as an input now, not as an attribute");
  }
  pack.rule("weave::reduce", since(18), common::reduce_with_axes_input);
}

}  // namespace opweave::opset18::reduce_blocks
