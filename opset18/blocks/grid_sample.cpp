// Sampling at given positions.
#include "plugins/common/grid_sample.hpp"

namespace opweave::opset18::grid_sample_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.blacklist(onnx_op("GridSample"), since(20), "its modes are called linear and cubic now");
  pack.rule("weave::grid_sample", since(20), common::grid_sample_node);
}

}  // namespace opweave::opset18::grid_sample_blocks
