// The block for RMS normalization.
#include <opweave/pack.hpp>

namespace opweave::opset9::normalization_blocks {

void add_to(Pack& pack) { pack.op("weave::rms_norm(Tensor x, Tensor weight, float eps) -> Tensor"); }

}  // namespace opweave::opset9::normalization_blocks
