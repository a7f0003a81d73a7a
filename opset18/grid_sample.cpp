// Sampling at given positions.
#include "../opset9/grid_sample.hpp"

namespace opweave::opset18 {

void add_grid_sample(Pack& pack) {
  pack.blacklist(onnx_op("GridSample"), since(20), "its modes are called linear and cubic now");
  pack.rule("weave::grid_sample", since(20), layers::grid_sample_node);
}

}  // namespace opweave::opset18
