// Resizing.
#include "../opset9/resize.hpp"

namespace opweave::opset18 {
namespace {

using namespace layers;

Value interpolate_on_axes(Context& cx, Value x, const Sizes& sizes, const std::optional<Floats>& factors,
                          std::string_view mode, bool align_corners) {
  if (factors || !all_known(sizes) || product(sizes_before(x, 2)).known())
    decline("naming the axes would save nothing");
  return cx.op("Resize", {x, Arg(), Arg(), cx.ints(sizes)},
               joined(interpolating(mode, align_corners), {{"axes", count_up(2, x.rank())}}));
}

}  // namespace

void add_resize(Pack& pack) { pack.rule("weave::interpolate", since(18), interpolate_on_axes); }

}  // namespace opweave::opset18
