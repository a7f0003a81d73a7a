// The block for GridSample, which is made of gathers until that operator arrives.
#include "plugins/common/grid_sample.hpp"

#include "opset9/formulas/interpolation.hpp"

namespace opweave::opset9::grid_sample_blocks {
namespace {

using namespace common;

// How positions along one axis of the input are read.
struct Sampler {
  std::string_view mode;
  std::string_view padding;
  bool align_corners;
  SymInt length;

  // From [-1, 1] to elements.
  [[nodiscard]] Value position(Value coordinate) const {
    return align_corners ? (coordinate + 1) * 0.5 * (length - 1) : ((coordinate + 1) * length - 1) * 0.5;
  }

  [[nodiscard]] Value reflected(Context& cx, Value at) const {
    const double edge = align_corners ? 0 : -0.5;
    const Value span = cx.tensor(align_corners ? max(length - 1, 1) : length, at.dtype());
    const Value offset = cx.op("Abs", {at - edge});
    const Value phase = offset - cx.op("Floor", {offset / (span * 2)}) * (span * 2);
    return where(phase < span, phase, span * 2 - phase) + edge;
  }

  // Zero padding reads a border of zeros, which lies at -1 and at `length`.
  [[nodiscard]] Value padded(Context& cx, Value at) const {
    if (padding == "zeros") return clamped(cx, at, -1, length);
    return clamped(cx, padding == "reflection" ? reflected(cx, at) : at, 0, length - 1);
  }

  // `coordinate` is [batch, points, 1], and the taps are [batch, points, taps].
  [[nodiscard]] Taps taps(Context& cx, Value coordinate) const {
    const Value at = position(coordinate);
    if (mode == "nearest") return {cx.op("Round", {padded(cx, at)}), {}};
    if (mode == "cubic") {
      const Taps around = cubic_taps(cx, at);
      return {padded(cx, around.positions), around.weights};
    }
    const Taps around = linear_taps(cx, padded(cx, at));
    return {at_most(cx, around.positions, padding == "zeros" ? length : length - 1), around.weights};
  }
};

// Combines each of the taps so far with each of those of one more axis.
Value paired(Context& cx, const char* op, Value so_far, Value next) {
  const Value pairs = cx.op(op, {weave::unsqueeze(cx, so_far, {3}), weave::unsqueeze(cx, next, {2})});
  return weave::reshape(cx, pairs, {next.size(0), next.size(1), so_far.size(2) * next.size(2)});
}

// Each sample is a weighted sum of rows of a table that has one row of channels for each place in the batch.
Value grid_sample_by_gather(Context& cx, Value x, Value grid, std::string_view mode, std::string_view padding,
                            bool align_corners) {
  const std::int64_t axes = x.rank() - 2;
  const Sizes leading = sizes_before(grid, -1);
  const SymInt points = product({leading.begin() + 1, leading.end()});
  const Value coordinates = weave::reshape(cx, widened(cx, grid), {x.size(0), points, axes});
  const int border = padding == "zeros" ? 1 : 0;

  Value rows = with_trailing_axes(cx, weave::iota(cx, x.size(0)), 2);
  Value weights;
  for (std::int64_t i = 0; i < axes; ++i) {
    const Sampler sampler{mode, padding, align_corners, x.size(i + 2)};
    // A grid lists the last axis first.
    const Taps taps = sampler.taps(cx, weave::slice(cx, coordinates, 2, axes - 1 - i, axes - i));
    rows = paired(cx, "Add", rows * (sampler.length + (2 * border)), cx.cast(taps.positions, i64) + border);
    if (taps.weights) weights = weights ? paired(cx, "Mul", weights, taps.weights) : taps.weights;
  }

  const Sizes margins = joined({0, 0}, Sizes(axes, border));
  Value table = weave::move_axis(cx, weave::pad(cx, widened(cx, x), margins, margins), 1, -1);
  table = weave::reshape(cx, table, {product(sizes_before(table, -1)), x.size(1)});
  Value samples = pick(cx, table, 0, rows);
  if (weights) samples = sum_over(cx, samples * weave::unsqueeze(cx, weights, {3}), {2});
  return cx.cast(weave::move_axis(cx, weave::reshape(cx, samples, joined(leading, {x.size(1)})), -1, 1), x.dtype());
}

// GridSample comes with opset 16. Before that, a domain pack may have an expansion of it.
Value grid_sample(Context& cx, Value x, Value grid, const std::string& mode, std::string_view padding,
                  bool align_corners) {
  if (x.rank() != 4) decline("GridSample takes volumes from opset 20");
  return grid_sample_node(cx, x, grid, mode == "nearest" ? mode : "bi" + mode, padding, align_corners);
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::grid_sample(Tensor x, Tensor grid, str mode, str padding, bool align_corners) -> Tensor")
      .rule(since(9), grid_sample)
      .rule(since(9), grid_sample_by_gather);
}

}  // namespace opweave::opset9::grid_sample_blocks
