// The gradients of sampling an image or a volume by a grid, with linear or nearest interpolation.
#include "plugins/common/elementwise.hpp"
#include "plugins/common/layers.hpp"

namespace opweave::opset9::grid_sample_gradients {
namespace {

using namespace common;

enum Interpolation : std::uint8_t { linear_samples, nearest_samples };
enum Padding : std::uint8_t { zeros, border, reflection };

/// Where the samples lie along one axis, in elements, and how fast that moves with the grid.
struct Coordinate {
  Value at;
  Value slope;
};

Coordinate coordinate_of(Context& cx, Value grid, SymInt length, std::int64_t padding, bool align_corners) {
  const Value last = cx.tensor(length - 1, grid.dtype());
  const Value span = align_corners ? last : last + 1;
  const double start = align_corners ? 0 : -0.5;
  Value from_start = (grid + 1) * span / 2;
  Value slope = span / 2;
  if (padding == reflection) {
    const Value turns = floor(abs(from_start) / where(span > 0, span, 1));
    const Value rest = abs(from_start) - turns * span;
    const Value mirrored = parity(turns) > 0;
    slope = negate_if(differ(mirrored, from_start < 0), slope);
    from_start = where(mirrored, span - rest, rest);
  }
  const Value at = from_start + start;
  if (padding == zeros) return {at, slope};
  return {between(at, 0, last), where((at > 0) & (at < last), slope, 0)};
}

/// One of the elements that each sample blends. All three are [batch, 1, samples].
struct Corner {
  Value position;  ///< in a plane; just past its end if outside
  Value share;
  Values slopes;  ///< of the share, by each coordinate
};

Corner corner_of(Context& cx, const std::vector<Coordinate>& coordinates, const Sizes& plane, unsigned sides,
                 bool nearest) {
  const Value one = like(coordinates[0].at, 1);
  Corner corner{cx.tensor(0, i64), one, Values(plane.size(), one)};
  Value inside = cx.tensor(true, boolean);
  for (std::size_t i = 0; i < plane.size(); ++i) {
    const auto& [at, slope] = coordinates[i];
    const bool upper = ((sides >> i) & 1U) != 0;
    const Value element = nearest ? round(at) : floor(at) + (upper ? 1 : 0);
    inside = inside & (element > -1) & (element < plane[i]);
    corner.position = corner.position * plane[i] + cast(where(inside, element, 0), i64);
    const Value share = nearest ? one : 1 - abs(element - at);
    corner.share = corner.share * share;
    for (std::size_t j = 0; j < plane.size(); ++j) {
      corner.slopes[j] = corner.slopes[j] * (j == i ? slope * (upper ? 1 : -1) : share);
    }
  }
  corner.position = where(inside, corner.position, product(plane));
  return corner;
}

Arg grid_sample(Context& cx, Value gradient, Value x, Value grid, std::int64_t mode, std::int64_t padding,
                bool align_corners, const std::vector<bool>& wanted) {
  if (mode > nearest_samples) decline("bicubic sampling is not supported");
  const bool nearest = mode == nearest_samples;
  const Sizes plane = sizes_from(x, 2);
  const SymInt samples = product(sizes_from(gradient, 2));
  const Value g = weave::reshape(cx, gradient, {x.size(0), x.size(1), samples});
  const Value points = weave::reshape(cx, grid, {x.size(0), 1, samples, plane.size()});
  std::vector<Coordinate> coordinates;
  for (std::size_t i = 0; i < plane.size(); ++i) {  // the grid has the last axis first
    const Value own = pick(cx, points, 3, cx.tensor(plane.size() - 1 - i));
    coordinates.push_back(coordinate_of(cx, own, plane[i], padding, align_corners));
  }
  const Value planes =
      weave::pad(cx, weave::reshape(cx, x, {x.size(0), x.size(1), product(plane)}), {0, 0, 0}, {0, 0, 1});
  const bool of_input = wanted.at(0) && cx.uses_result(0);
  Value sums = weave::full(cx, planes.shape(), 0, g.dtype());
  Value slopes = weave::full(cx, {x.size(0), plane.size(), samples}, 0, g.dtype());
  for (unsigned sides = 0; sides < (nearest ? 1U : 1U << plane.size()); ++sides) {
    const Corner corner = corner_of(cx, coordinates, plane, sides, nearest);
    const Value positions = weave::expand(cx, corner.position, g.shape());
    if (of_input) sums = weave::scatter_elements(cx, sums, 2, positions, g * corner.share, "add");
    if (nearest) continue;
    Values columns(corner.slopes.rbegin(), corner.slopes.rend());
    for (Value& column : columns) column = weave::expand(cx, column, {x.size(0), 1, samples});
    slopes = slopes + weave::concat(cx, columns, 1) *
                          sum_over(cx, weave::gather_elements(cx, planes, 2, positions) * g, {1}, true);
  }
  return Arg::tuple({weave::reshape(cx, weave::slice(cx, sums, 2, 0, -1), x.shape()),
                     weave::reshape(cx, swap_last_axes(cx, slopes), grid.shape())});
}

}  // namespace

void add_to(Pack& pack) {
  for (const std::string name : {"aten::grid_sampler_2d_backward", "aten::grid_sampler_3d_backward"}) {
    pack.op(name +
            "(Tensor grad_output, Tensor input, Tensor grid, int interpolation_mode, int padding_mode, "
            "bool align_corners, bool[2] output_mask) -> (Tensor, Tensor)")
        .computes_in_float32()
        .rule(since(9), grid_sample);
  }
}

}  // namespace opweave::opset9::grid_sample_gradients
