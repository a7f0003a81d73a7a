#include "store.hpp"

#include <cstring>
#include <opweave/weave.hpp>
#include <ranges>

namespace opweave::quantize {
namespace {

/// `shape` is the order of the bytes.
Value constant_of(Context& cx, const std::string& name, DType dtype, Ints shape, bool swaps_axes,
                  ComputeBytes compute) {
  Ints strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i-- > 1;) strides[i - 1] = strides[i] * shape[i];
  if (swaps_axes && shape.size() > 1) {
    std::swap(shape[0], shape[1]);
    std::swap(strides[0], strides[1]);
  }
  return lazy_constant(cx, name, dtype, shape, std::move(compute), strides);
}

std::vector<float> adjusted_scales(Matrix& matrix, const Weight& weight, const Store::AdjustScales& adjust) {
  std::vector<float> scales;
  try {
    scales = matrix.least_scales();
  } catch (const Failed& failed) {
    decline("the weight '" + weight.name + "' " + failed.reason);
  }
  adjust(scales);
  std::ranges::replace(scales, 0.0F, 1.0F);
  std::vector<float> of_rows = scales;
  of_rows.resize(static_cast<std::size_t>(weight.rows), scales.front());
  matrix.set_scales(std::move(of_rows));
  return scales;
}

}  // namespace

const Stored& Store::of(const Weight& weight, Format format, bool swaps_axes, const AdjustScales& adjust) {
  const Stored*& found = index_[{&weight, format, swaps_axes}];
  if (found != nullptr) return *found;
  const auto matrix =
      std::make_shared<Matrix>(ConstantReader(weight.constant, f32, weight.order), weight.rows, weight.columns, format);
  Stored stored{&weight, format, swaps_axes, {}, {}, matrix, {}};
  if (adjust) stored.known_scales = adjusted_scales(*matrix, weight, adjust);

  const Ints in_blocks{weight.rows, matrix->blocks(), matrix->row_bytes() / matrix->blocks()};
  const Ints plain = weight.shape.front() == weight.rows ? weight.shape : Ints{weight.rows, weight.columns};
  const DType level = format.bits == 4 ? i4 : i8;
  stored.levels =
      constant_of(cx_, weight.name, format.is_unsigned ? u8 : level, format.packed ? in_blocks : plain, swaps_axes,
                  [matrix](std::int64_t offset, std::span<std::byte> out) { matrix->read_levels(offset, out); });
  if (stored.known_scales.size() == 1) {
    stored.scales = cx_.constant(f32, {}, stored.known_scales.data());
  } else {
    stored.scales = constant_of(
        cx_, weight.name + "_scale", f32, format.block > 0 ? Ints{weight.rows, matrix->blocks()} : Ints{weight.rows},
        swaps_axes, [matrix](std::int64_t offset, std::span<std::byte> out) { matrix->read_scales(offset, out); });
  }
  found = &stored_.emplace_back(std::move(stored));
  return *found;
}

void Store::add_metrics(WholeGraph& graph, const std::set<const Weight*>& weights) const {
  auto written = stored_ | std::views::filter([&](const Stored& stored) { return weights.contains(stored.weight); });
  std::set<int> widths;
  for (const Stored& stored : written) widths.insert(stored.format.bits);
  for (const Stored& stored : written) {
    const auto error = [matrix = stored.matrix](std::int64_t, std::span<std::byte> out) {
      const float value = matrix->error();
      std::memcpy(out.data(), &value, sizeof(value));
    };
    graph.metric("weight error", stored.weight->name, lazy_constant(cx_, stored.weight->name, f32, {1}, error));
    if (widths.size() > 1) graph.metric("weight bits", stored.weight->name, stored.format.bits);
  }
}

Value zero_points_of(Context& cx, const Stored& stored) {
  const std::byte zero{static_cast<std::uint8_t>(stored.format.is_unsigned ? 128 : 0)};
  return lazy_constant(cx, stored.weight->name + "_zero_point", stored.levels.dtype(),
                       stored.scales.rank() > 0 ? Ints{stored.weight->rows} : Ints{},
                       [zero](std::int64_t, std::span<std::byte> out) { std::ranges::fill(out, zero); });
}

Value dequantized(Context& cx, const Stored& stored, Value zero_points) {
  const std::int64_t row_axis = stored.swaps_axes ? 1 : 0;
  Attributes attributes;
  if (stored.format.block > 0) {
    attributes = {{"axis", 1 - row_axis}, {"block_size", stored.format.block}};
  } else if (stored.scales.rank() > 0) {
    attributes = {{"axis", row_axis}};
  }
  const Value weight = cx.assume_shape(
      cx.op("DequantizeLinear", {stored.levels, stored.scales, zero_points}, attributes), stored.levels.shape());
  return weight.rank() == std::ssize(stored.weight->shape) ? weight
                                                           : weave::reshape(cx, weight, sizes_of(stored.weight->shape));
}

Value looked_up(Context& cx, const Stored& table, Value indices) {
  const Weight& weight = *table.weight;
  const auto entries = [&](Value part, SymInt width) {
    if (table.swaps_axes && part.rank() == 2) return weave::move_axis(cx, weave::take(cx, part, 1, indices), 0, -1);
    Sizes shape = sizes_of(weight.shape);
    shape.back() = width;
    return weave::take(cx, weave::reshape(cx, part, shape), 0, indices);
  };
  Value levels = cx.cast(entries(table.levels, weight.columns), f32);
  if (table.format.is_unsigned) levels = levels - 128;
  if (table.scales.rank() == 0) return levels * table.scales;
  const Value scales = entries(table.scales, table.matrix->blocks());
  if (table.matrix->blocks() == 1) return levels * scales;
  Ints block_of_column;
  for (std::int64_t column = 0; column < weight.columns; ++column)
    block_of_column.push_back(column / table.format.block);
  return levels * weave::take(cx, scales, -1, cx.constant(i64, {weight.columns}, block_of_column.data()));
}

std::string objection_to(Context& cx, const std::function<void()>& emit) {
  std::string objection;
  const auto attempt = [&] {
    try {
      emit();
    } catch (const Declined& declined) {
      objection = declined.reason;
    }
    decline("it was a trial");
  };
  cx.either(attempt, [] {});
  return objection;
}

Value trial_operand(Context& cx, DType dtype, const Ints& shape) {
  return lazy_constant(cx, "trial", dtype, shape,
                       [](std::int64_t, std::span<std::byte> out) { std::ranges::fill(out, std::byte{}); });
}

}  // namespace opweave::quantize
