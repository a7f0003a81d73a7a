// The blocks for Upsample and Resize.
#include "plugins/common/resize.hpp"

namespace opweave::opset9::resize_blocks {

using namespace common;

void add_to(Pack& pack) {
  pack.op("weave::repeat_elements(Tensor x, float[] factors) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, const Floats& factors) {
        return cx.op("Upsample", {x, all_scales(cx, factors)}, {{"mode", "nearest"}});
      });
  // Its first rule is at opset 11: Upsample and the first Resize sample at other positions than PyTorch.
  pack.op("weave::interpolate(Tensor x, SymInt[] sizes, float[]? factors, str mode, bool align_corners) -> Tensor");
}

}  // namespace opweave::opset9::resize_blocks
