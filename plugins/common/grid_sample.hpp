// What the packs' rules for weave::grid_sample share.
#pragma once

#include "layers.hpp"

namespace opweave::common {

/// `mode` is spelt as the opset spells it. Declines where runtimes' GridSample is not PyTorch's.
inline Value grid_sample_node(Context& cx, Value x, Value grid, std::string_view mode, std::string_view padding,
                              bool align_corners) {
  if (mode.ends_with("cubic") && padding != "zeros")
    decline("with bicubic mode, runtimes' GridSample pads in another way than PyTorch");
  if (padding == "reflection") {
    if (mode == "nearest") decline("with nearest mode, runtimes' GridSample reflects in another way than PyTorch");
    if (align_corners && std::ranges::any_of(sizes_from(x, 2), [](SymInt size) { return size.lowest() < 2; })) {
      decline("reflection padding with align_corners needs spatial sizes of at least 2");
    }
  }
  const Value y = cx.op("GridSample", {x, grid},
                        {{"mode", mode}, {"padding_mode", padding}, {"align_corners", align_corners ? 1 : 0}});
  Sizes shape = sizes_before(grid, -1);
  shape.insert(shape.begin() + 1, x.size(1));
  return cx.assume_shape(y, shape);
}

}  // namespace opweave::common
