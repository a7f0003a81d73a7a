// Sampling at given positions.
#include "../opset9/grid_sample.hpp"

namespace opweave::opset10 {
namespace {

Value grid_sample(Context& cx, Value x, Value grid, const std::string& mode, std::string_view padding,
                  bool align_corners) {
  if (x.rank() != 4) decline("GridSample takes volumes from opset 20");
  return layers::grid_sample_node(cx, x, grid, mode == "nearest" ? mode : "bi" + mode, padding, align_corners);
}

}  // namespace

void add_grid_sample(Pack& pack) { pack.rule("weave::grid_sample", since(16), grid_sample); }

}  // namespace opweave::opset10
