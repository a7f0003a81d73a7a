// The block for RMS normalization.
#include "opset9/formulas/moments.hpp"

namespace opweave::opset9::normalization_blocks {

using namespace common;

void add_to(Pack& pack) { pack.op("weave::rms_norm(Tensor x, Tensor weight, float eps) -> Tensor"); }

}  // namespace opweave::opset9::normalization_blocks
