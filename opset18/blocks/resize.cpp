// Resizing.
#include "plugins/common/resize.hpp"

namespace opweave::opset18::resize_blocks {
namespace {

using namespace common;

Value interpolate_on_axes(Context& cx, Value x, const Sizes& sizes, const std::optional<Floats>& factors,
                          std::string_view mode, bool align_corners) {
  if (factors || !all_known(sizes) || product(sizes_before(x, 2)).known())
    decline("Resize's axes attribute is not needed here");
  return cx.op("Resize", {x, Arg(), Arg(), cx.ints(sizes)},
               joined(interpolating(mode, align_corners), {{"axes", count_up(2, x.rank())}}));
}

}  // namespace

void add_to(Pack& pack) { pack.rule("weave::interpolate", since(18), interpolate_on_axes); }

}  // namespace opweave::opset18::resize_blocks
