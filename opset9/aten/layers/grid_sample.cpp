// Sampling at given positions.
#include "plugins/common/grid_sample.hpp"

#include "opset9/formulas/interpolation.hpp"

namespace opweave::opset9::grid_sample_rules {
namespace {

using namespace common;

Value grid_sampler(Context& cx, Value x, Value grid, std::size_t mode, std::size_t padding, bool align_corners) {
  constexpr std::array modes{"linear", "nearest", "cubic"};
  constexpr std::array paddings{"zeros", "border", "reflection"};
  if (mode >= modes.size() || padding >= paddings.size()) decline("has an unknown mode");
  return weave::grid_sample(cx, x, grid, modes[mode], paddings[padding], align_corners);
}

// The coordinates of `count` elements' centres, within [-1, 1].
Value centres(Context& cx, SymInt count, bool align_corners, DType dtype) {
  return cx.cast(weave::iota(cx, count) * 2 - (count - 1), dtype) / (align_corners ? max(count - 1, 1) : count);
}

Value affine_grid(Context& cx, Value theta, const Sizes& size, bool align_corners) {
  if (size.size() < 3) decline("needs spatial sizes");
  const Sizes plane(size.begin() + 2, size.end());
  const std::int64_t axes = std::ssize(plane);
  const Sizes column = joined(plane, {1});
  Values homogeneous;
  for (std::int64_t i = axes - 1; i >= 0; --i) {
    const Value along = centres(cx, plane[i], align_corners, theta.dtype());
    homogeneous.push_back(weave::expand(cx, with_trailing_axes(cx, along, axes - i), column));
  }
  homogeneous.push_back(weave::full(cx, column, 1, theta.dtype()));
  const Value points = weave::reshape(cx, weave::concat(cx, homogeneous, -1), {product(plane), axes + 1});
  return weave::reshape(cx, matmul(cx, points, swap_last_axes(cx, theta)),
                        joined(joined({theta.size(0)}, plane), {axes}));
}

}  // namespace

void add_to(Pack& pack) {
  for (const std::string name : {"aten::grid_sampler", "aten::grid_sampler_2d", "aten::grid_sampler_3d"}) {
    pack.op(name +
            "(Tensor input, Tensor grid, int interpolation_mode, int padding_mode, bool align_corners) -> Tensor")
        .rule(since(9), grid_sampler);
  }
  pack.op("aten::affine_grid_generator(Tensor theta, SymInt[] size, bool align_corners) -> Tensor")
      .computes_in_float32()
      .rule(since(9), affine_grid);
}

}  // namespace opweave::opset9::grid_sample_rules
