// The operators that torchvision registers with PyTorch. A box is x1, y1, x2, y2; a region has its image's index first.
#include <opweave/weave.hpp>

#include "plugins/common/cost.hpp"
#include "plugins/common/layers.hpp"
#include "plugins/common/subgraphs.hpp"

namespace opweave::torchvision {
namespace {

using common::clamped;

constexpr std::int64_t across = 0;
constexpr std::int64_t down = 1;

Value column(Context& cx, Value matrix, std::int64_t index) { return cx.op("Gather", {matrix, index}, {{"axis", 1}}); }

/// 0, 1 ... count - 1, with `trailing` more axes of size 1.
Value ramp(Context& cx, SymInt count, std::size_t trailing, DType dtype) {
  Sizes shape(trailing + 1, 1);
  shape.front() = count;
  return weave::reshape(cx, cx.cast(weave::iota(cx, count), dtype), shape);
}

/// The second result of the pooling operators serves their gradients.
std::pair<Value, Value> first_result_only(Context& cx, Value result) {
  if (cx.uses_result(1)) decline("result 1 is meant for the backward pass");
  return {result, {}};
}

/// [images, channels, height, width] with one row of channels for each place.
Value table_of(Context& cx, Value images) {
  const SymInt places = images.size(0) * images.size(2) * images.size(3);
  return weave::reshape(cx, weave::move_axis(cx, images, 1, -1), {places, images.size(1)});
}

/// Each region's image, as [regions, 1, 1, 1, 1].
Value image_of(Context& cx, Value rois) {
  return weave::unsqueeze(cx, cx.cast(column(cx, rois, 0), i64), {1, 2, 3, 4});
}

/// The table of the images with zeros around each: one row and column before it, and two after it.
Value padded_table(Context& cx, Value images) {
  return table_of(cx, weave::pad(cx, images, {0, 0, 1, 1}, {0, 0, 2, 2}));
}

/// Bilinear samples of [images, channels, height, width], from their padded table. `image`, `y` and `x` broadcast, and
/// the channels become one more axis after theirs.
Value sample(Context& cx, Value images, Value table, Value image, Value y, Value x) {
  const SymInt height = images.size(2) + 3;
  const SymInt width = images.size(3) + 3;
  y = clamped(cx, y, -1, images.size(2));
  x = clamped(cx, x, -1, images.size(3));
  const Value top = cx.op("Floor", {y});
  const Value left = cx.op("Floor", {x});
  const Value corner = (image * height + cx.cast(top, i64) + 1) * width + (cx.cast(left, i64) + 1);
  const auto blend = [&](Value first, Value second, Value share) {
    share = weave::unsqueeze(cx, share, {-1});
    return first * (1 - share) + second * share;
  };
  const auto row = [&](Value start) {
    return blend(cx.op("Gather", {table, start}), cx.op("Gather", {table, start + 1}), x - left);
  };
  return blend(row(corner), row(corner + width), y - top);
}

// Non-maximum suppression

Value nms(Context& cx, Value boxes, Value scores, double threshold) {
  if (threshold < 0) decline("NonMaxSuppression takes no negative threshold");
  // A box whose corners are swapped overlaps nothing in torchvision, and ONNX would put them in order.
  const Value start = weave::slice(cx, boxes, 1, 0, 2);
  boxes = weave::concat(cx, {start, cx.op("Max", {start, weave::slice(cx, boxes, 1, 2, 4)})}, 1);
  const Value kept = cx.op("NonMaxSuppression",
                           {weave::unsqueeze(cx, boxes, {0}), weave::unsqueeze(cx, scores, {0, 1}),
                            cx.ints(boxes.size(0)), cx.tensor(Floats{std::min(threshold, 1.0)}, f32)},
                           {{"center_point_box", 0}});
  return column(cx, cx.assume_shape(kept, {Arg(), 3}), 2);
}

// Regions of interest

/// `mode` is none before opset 16.
Value roi_align_node(Context& cx, Value x, Value rois, double scale, std::int64_t height, std::int64_t width,
                     std::int64_t samples, const Arg& mode) {
  const Value result = cx.op("RoiAlign", {x, weave::slice(cx, rois, 1, 1, 5), cx.cast(column(cx, rois, 0), i64)},
                             {{"coordinate_transformation_mode", mode},
                              {"mode", "avg"},
                              {"output_height", height},
                              {"output_width", width},
                              {"sampling_ratio", std::max<std::int64_t>(samples, 0)},
                              {"spatial_scale", scale}});
  return cx.assume_shape(result, {rois.size(0), x.size(1), height, width});
}

Value roi_align_unshifted(Context& cx, Value x, Value rois, double scale, std::int64_t height, std::int64_t width,
                          std::int64_t samples, bool aligned) {
  if (aligned) decline("RoiAlign stretches small boxes before opset 16");
  return roi_align_node(cx, x, rois, scale, height, width, samples, {});
}

Value roi_align(Context& cx, Value x, Value rois, double scale, std::int64_t height, std::int64_t width,
                std::int64_t samples, bool aligned) {
  return roi_align_node(cx, x, rois, scale, height, width, samples, aligned ? "half_pixel" : "output_half_pixel");
}

/// The largest of some whole numbers, and at least 1.
SymInt largest_count(Context& cx, Value counts) {
  const Value all = weave::concat(cx, {weave::reshape(cx, counts, {-1}), cx.tensor(Ints{1}, counts.dtype())}, 0);
  return cx.to_size(cx.cast(weave::reduce(cx, "ReduceMax", all, {0}, false), i64));
}

/// How the regions are cut into bins along one axis. Each tensor is [regions, 1, 1].
struct Bins {
  SymInt count;
  Value start;
  Value size;
  Value samples;  ///< in each bin
  SymInt most_samples;

  Bins(Context& cx, Value rois, std::int64_t axis, double scale, SymInt bins, std::int64_t fixed_samples, bool aligned)
      : count(bins), most_samples(fixed_samples) {
    const auto edge = [&](std::int64_t index) {
      return weave::unsqueeze(cx, column(cx, rois, index), {1, 2}) * scale - (aligned ? 0.5 : 0);
    };
    start = edge(1 + axis);
    const Value length = edge(3 + axis) - start;
    size = (aligned ? length : clamped(cx, length, 1, {})) / count;
    if (fixed_samples > 0) {
      samples = weave::full(cx, {1, 1, 1}, fixed_samples, rois.dtype());
      return;
    }
    samples = cx.op("Ceil", {size});
    most_samples = largest_count(cx, samples);
  }

  /// [regions, bins, most samples]. A sample that is one too many, or too far outside, lies among the zeros.
  [[nodiscard]] Value positions(Context& cx, SymInt length) const {
    const Value step = ramp(cx, most_samples, 0, start.dtype());
    const Value at = start + ramp(cx, count, 1, start.dtype()) * size + (step + 0.5) * size / divisor(cx);
    return where((step < samples) & ~((at < -1) | (at > length)), clamped(cx, at, 0, length - 1), -1);
  }
  [[nodiscard]] Value divisor(Context& cx) const { return clamped(cx, samples, 1, {}); }
};

/// Each region gets as many samples as the largest of `rois` needs.
Value align_regions(Context& cx, Value x, Value table, Value rois, double scale, SymInt height, SymInt width,
                    std::int64_t samples, bool aligned) {
  const Bins rows(cx, rois, down, scale, height, samples, aligned);
  const Bins columns(cx, rois, across, scale, width, samples, aligned);
  const Value values =
      sample(cx, x, table, image_of(cx, rois), weave::unsqueeze(cx, rows.positions(cx, x.size(2)), {3, 4}),
             weave::unsqueeze(cx, columns.positions(cx, x.size(3)), {1, 2}));
  const Value sums = weave::move_axis(cx, weave::reduce(cx, "ReduceSum", values, {2, 4}, false), -1, 1);
  return sums / weave::unsqueeze(cx, rows.divisor(cx) * columns.divisor(cx), {3});
}

/// Where the number of samples follows a region's size, a Loop takes the regions one by one.
Value roi_align_by_gather(Context& cx, Value x, Value rois, double scale, SymInt height, SymInt width,
                          std::int64_t samples, bool aligned) {
  const Value table = padded_table(cx, x);
  const auto align = [&](Value some) {
    return align_regions(cx, x, table, some, scale, height, width, samples, aligned);
  };
  if (samples > 0) return align(rois);
  const auto one_by_one = [&] {
    const Args stacked = common::loop(cx, rois.size(0), true, {}, [&](Value iteration, const Args&) {
      return common::Iteration{{}, {}, {align(common::pick(cx, rois, 0, weave::unsqueeze(cx, iteration, {0})))}};
    });
    return weave::reshape(cx, stacked[0].as<Value>(), {rois.size(0), x.size(1), height, width});
  };
  return cx.either(one_by_one, [&] {
    common::warn_costly(cx, "the model samples each region as densely as the largest", "RoiAlign", 16);
    return align(rois);
  });
}

/// Position-sensitive pooling: of [regions, channels * bins, height, width], each bin keeps channels of its own.
Value own_channels(Context& cx, Value pooled) {
  const SymInt bins = pooled.size(2) * pooled.size(3);
  const SymInt channels = pooled.size(1) / bins;
  const Value squares = weave::reshape(cx, pooled, {pooled.size(0), channels, bins * bins});
  const Value diagonals = cx.op("Gather", {squares, weave::iota(cx, bins) * (bins + 1)}, {{"axis", 2}});
  return weave::reshape(cx, diagonals, {pooled.size(0), channels, pooled.size(2), pooled.size(3)});
}

std::pair<Value, Value> ps_roi_align(Context& cx, Value x, Value rois, double scale, SymInt height, SymInt width,
                                     std::int64_t samples) {
  const Value result =
      own_channels(cx, cx.call("torchvision::roi_align", {x, rois, scale, height, width, samples, true}));
  if (samples > 0) return first_result_only(cx, result);
  // Unlike roi_align, it gives NaN for a region with no samples.
  const Value count = Bins(cx, rois, down, scale, height, samples, true).samples *
                      Bins(cx, rois, across, scale, width, samples, true).samples;
  // NOLINTNEXTLINE(misc-redundant-expression): it is NaN for a count of 0
  return first_result_only(cx, result * weave::unsqueeze(cx, count / count, {3}));
}

std::pair<Value, Value> roi_pool(Context& cx, Value x, Value rois, double scale, std::int64_t height,
                                 std::int64_t width) {
  const Value result =
      cx.op("MaxRoiPool", {x, rois}, {{"pooled_shape", Ints{height, width}}, {"spatial_scale", scale}});
  return first_result_only(cx, cx.assume_shape(result, {rois.size(0), x.size(1), height, width}));
}

/// The whole cells that each bin covers along one axis. Each tensor is [regions, bins, 1].
struct Cells {
  Value first;
  Value count;

  /// A region's last cell counts `extra` times, and bins end at `limit`.
  Cells(Context& cx, Value rois, std::int64_t axis, double scale, SymInt bins, int extra, SymInt limit) {
    const auto edge = [&](std::int64_t index) {  // halves round away from 0
      const Value at = weave::unsqueeze(cx, column(cx, rois, index), {1, 2}) * scale;
      const Value below = cx.op("Floor", {at});
      return where((at - below > 0.5) | ((at > 0) & ~(at - below < 0.5)), below + 1, below);
    };
    const Value start = edge(1 + axis);
    const Value size = clamped(cx, edge(3 + axis) - start + extra, 1, {}) / bins;
    const Value bin = ramp(cx, bins, 1, rois.dtype());
    first = clamped(cx, cx.op("Floor", {bin * size}) + start, 0, limit);
    count = clamped(cx, cx.op("Ceil", {(bin + 1) * size}) + start, 0, limit) - first;
  }

  /// [regions, bins, most cells], with `beyond` where a bin has no more.
  [[nodiscard]] Value indices(Context& cx, SymInt beyond) const {
    const Value step = ramp(cx, largest_count(cx, count), 0, count.dtype());
    return cx.cast(where(step < count, first + step, beyond), i64);
  }
};

/// Reduces the cells of each bin, and gives the result with their number. `neutral` leaves the reduction as it is.
std::pair<Value, Value> pool_cells(Context& cx, Value x, Value rois, const Cells& rows, const Cells& columns,
                                   const char* reduction, double neutral) {
  const Value padded = weave::pad(cx, x, {0, 0, 0, 0}, {0, 0, 1, 1}, "constant", neutral);
  const Value row = image_of(cx, rois) * padded.size(2) + weave::unsqueeze(cx, rows.indices(cx, x.size(2)), {3, 4});
  const Value place = row * padded.size(3) + weave::unsqueeze(cx, columns.indices(cx, x.size(3)), {1, 2});
  const Value pooled = weave::reduce(cx, reduction, cx.op("Gather", {table_of(cx, padded), place}), {2, 4}, false);
  return {weave::move_axis(cx, pooled, -1, 1),
          weave::unsqueeze(cx, rows.count * weave::move_axis(cx, columns.count, 1, 2), {1})};
}

std::pair<Value, Value> roi_pool_by_gather(Context& cx, Value x, Value rois, double scale, SymInt height,
                                           SymInt width) {
  const Cells rows(cx, rois, down, scale, height, 1, x.size(2));
  const Cells columns(cx, rois, across, scale, width, 1, x.size(3));
  const auto [maxima, cells] =
      pool_cells(cx, x, rois, rows, columns, "ReduceMax", std::numeric_limits<float>::lowest());
  return first_result_only(cx, where(cells > 0, maxima, 0));
}

// It never reads the last row or column.
std::pair<Value, Value> ps_roi_pool(Context& cx, Value x, Value rois, double scale, SymInt height, SymInt width) {
  const Cells rows(cx, rois, down, scale, height, 0, x.size(2) - 1);
  const Cells columns(cx, rois, across, scale, width, 0, x.size(3) - 1);
  const auto [sums, cells] = pool_cells(cx, x, rois, rows, columns, "ReduceSum", 0);
  return first_result_only(cx, own_channels(cx, sums) / clamped(cx, cells, 1, {}));
}

// Deformable convolution

struct Deformation {
  Value x, weight, offset, mask, bias;
  Ints stride, padding, dilation;
  std::int64_t groups, offset_groups;

  explicit Deformation(const Args& args)
      : x(args[0].as<Value>()),
        weight(args[1].as<Value>()),
        offset(args[2].as<Value>()),
        mask(args[13].as<bool>() ? args[3].as<Value>() : Value()),
        bias(args[4].as<Value>()),
        stride(pair_at(args, 5)),
        padding(pair_at(args, 7)),
        dilation(pair_at(args, 9)),
        groups(args[11].as<std::int64_t>()),
        offset_groups(args[12].as<std::int64_t>()) {}

  static Ints pair_at(const Args& args, std::size_t i) {
    return {args[i].as<std::int64_t>(), args[i + 1].as<std::int64_t>()};
  }
  [[nodiscard]] Sizes result_shape() const { return {x.size(0), weight.size(0), offset.size(2), offset.size(3)}; }
};

Value deform_conv(Context& cx, const AllArguments& arguments) {
  const Deformation conv(arguments.items);
  const Value result = cx.op("DeformConv", {conv.x, conv.weight, conv.offset, conv.bias, conv.mask},
                             {{"dilations", conv.dilation},
                              {"group", conv.groups},
                              {"kernel_shape", Ints{*conv.weight.size(2), *conv.weight.size(3)}},
                              {"offset_group", conv.offset_groups},
                              {"pads", Ints{conv.padding[0], conv.padding[1], conv.padding[0], conv.padding[1]}},
                              {"strides", conv.stride}});
  return cx.assume_shape(result, conv.result_shape());
}

// Each offset group counts as an image. The samples are [image, kernel row, kernel column, row, column, channel].
Value deform_conv_by_gather(Context& cx, const AllArguments& arguments) {
  const Deformation conv(arguments.items);
  const auto& [x, weight, offset, mask, bias, stride, padding, dilation, groups, offset_groups] = conv;
  const SymInt images = x.size(0) * offset_groups;
  const Sizes places{images, weight.size(2), weight.size(3), offset.size(2), offset.size(3)};
  const Value shifts = weave::reshape(cx, offset, {images, places[1], places[2], 2, places[3], places[4]});
  Values positions;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const Value regular = ramp(cx, places[1 + axis], 3 - axis, i64) * dilation[axis] +
                          (ramp(cx, places[3 + axis], 1 - axis, i64) * stride[axis] - padding[axis]);
    positions.push_back(cx.cast(regular, x.dtype()) + cx.op("Gather", {shifts, axis}, {{"axis", 3}}));
  }
  const Value planes = weave::reshape(cx, x, {images, x.size(1) / offset_groups, x.size(2), x.size(3)});
  Value values = sample(cx, planes, padded_table(cx, planes), ramp(cx, images, 4, i64), positions[0], positions[1]);
  if (mask) values = values * weave::unsqueeze(cx, weave::reshape(cx, mask, places), {-1});

  const SymInt depth = weight.numel() / weight.size(0);
  const Value patches =
      weave::reshape(cx, weave::move_axis(cx, values, -1, 1), {x.size(0), groups, depth, places[3] * places[4]});
  const Value filters = weave::reshape(cx, weight, {groups, weight.size(0) / groups, depth});
  return weave::reshape(cx, cx.op("MatMul", {filters, patches}), conv.result_shape()) +
         weave::unsqueeze(cx, bias, {1, 2});
}

void add_operators(Pack& pack) {
  const std::string regions =
      "(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, SymInt pooled_width";
  pack.op("torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor").rule(since(10), nms);
  pack.op("torchvision::roi_align" + regions + ", int sampling_ratio, bool aligned) -> Tensor")
      .computes_in_float32()
      .rule(since(9), roi_align_by_gather)
      .rule(since(10), roi_align_unshifted)
      .rule(since(16), roi_align);
  pack.op("torchvision::ps_roi_align" + regions + ", int sampling_ratio) -> (Tensor, Tensor)")
      .rule(since(9), ps_roi_align);
  pack.op("torchvision::roi_pool" + regions + ") -> (Tensor, Tensor)")
      .rule(since(9), roi_pool)
      .rule(since(9), roi_pool_by_gather);
  pack.op("torchvision::ps_roi_pool" + regions + ") -> (Tensor, Tensor)")
      .computes_in_float32()
      .rule(since(9), ps_roi_pool);
  pack.op("torchvision::deform_conv2d(Tensor input, Tensor weight, Tensor offset, Tensor mask, Tensor bias, "
          "SymInt stride_h, SymInt stride_w, SymInt pad_h, SymInt pad_w, SymInt dilation_h, SymInt dilation_w, "
          "SymInt groups, SymInt offset_groups, bool use_mask) -> Tensor")
      .computes_in_float32()
      .rule(since(9), deform_conv_by_gather)
      .rule(since(19), deform_conv);
}

}  // namespace
}  // namespace opweave::torchvision

OPWEAVE_PACK(pack, "torchvision") { opweave::torchvision::add_operators(pack); }
