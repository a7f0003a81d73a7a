// What the packs' rules for weave::grid_sample share.
#pragma once

#include "layers.hpp"

namespace opweave::layers {

/// `mode` is spelt as the opset spells it. Declines where runtimes' GridSample is not PyTorch's.
inline Value grid_sample_node(Context& cx, Value x, Value grid, std::string_view mode, std::string_view padding,
                              bool align_corners) {
  if (mode.ends_with("cubic") && padding != "zeros") decline("runtimes pad the position, and PyTorch each neighbour");
  if (padding == "reflection") {
    if (mode == "nearest") decline("runtimes round before they reflect, and PyTorch after");
    if (align_corners && std::ranges::any_of(sizes_from(x, 2), [](SymInt size) { return size.lowest() < 2; })) {
      decline("there may be nothing to reflect in");
    }
  }
  const Value y = cx.op("GridSample", {x, grid},
                        {{"mode", mode}, {"padding_mode", padding}, {"align_corners", align_corners ? 1 : 0}});
  Sizes shape = sizes_before(grid, -1);
  shape.insert(shape.begin() + 1, x.size(1));
  return cx.assume_shape(y, shape);
}

}  // namespace opweave::layers
