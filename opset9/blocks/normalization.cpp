// The block for RMS normalization.
#include "opset9/formulas/moments.hpp"

namespace opweave::opset9::normalization_blocks {

using namespace common;

void add_to(Pack& pack) {
  // Over the axes of `weight`, which has the dtype of `x`. It has rules only where a target has one node for it.
  pack.op("weave::rms_norm(Tensor x, Tensor weight, float eps) -> Tensor");
}

}  // namespace opweave::opset9::normalization_blocks
