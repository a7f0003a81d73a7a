#include "matrix.hpp"

#include <cmath>
#include <cstring>

namespace opweave::quantize {
namespace {

/// How many weights are read at once. They fit the processor's second cache.
constexpr std::int64_t tile = 1 << 17;
constexpr std::int64_t scale_bytes = sizeof(float);

struct Row {
  std::int64_t number;
  std::span<const float> weights;  ///< padded, as the levels are
  std::span<const float> scales;
  std::span<const std::int8_t> levels;
};

std::int64_t rounded_up(std::int64_t count, std::int64_t step) { return (count + step - 1) / step * step; }

/// Copies what `out`, which begins at `offset`, has in common with `part`, which begins at `start`.
void copy_overlap(std::span<const std::byte> part, std::int64_t start, std::int64_t offset, std::span<std::byte> out) {
  const std::int64_t first = std::max(start, offset);
  const std::int64_t end = std::min(start + std::ssize(part), offset + std::ssize(out));
  std::copy(part.begin() + (first - start), part.begin() + (end - start), out.begin() + (first - offset));
}

void pack(std::span<const std::int8_t> levels, int bits, std::span<std::byte> out) {
  if (bits == 8) {
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = static_cast<std::byte>(levels[i] + 128);
  } else {
    for (std::size_t i = 0; i < out.size(); ++i)
      out[i] = static_cast<std::byte>(levels[2 * i] + 8 + (16 * (levels[(2 * i) + 1] + 8)));
  }
}

}  // namespace

Matrix::Matrix(ConstantReader weights, std::int64_t rows, std::int64_t columns, Format format)
    : weights_(std::move(weights)),
      rows_(rows),
      columns_(columns),
      format_(format),
      blocks_(format.block == 0 ? 1 : rounded_up(columns, format.block) / format.block),
      padded_(rounded_up(columns, format.block == 0 ? std::int64_t{lanes} : format.block)),
      scale_bytes_left_(rows * blocks_ * scale_bytes),
      done_(static_cast<std::size_t>(rows)),
      rows_left_(rows) {}

/// `visit` gets the row's number, and its padded weights.
template <class Visit>
void Matrix::each_row(std::int64_t first, std::int64_t end, Visit&& visit) const {
  // A weight that is stored the other way round is read in runs as long as a tile has rows.
  const std::int64_t step = std::min(end - first, std::max<std::int64_t>(tile / columns_, 128));
  const auto buffer = std::make_unique_for_overwrite<float[]>(
      static_cast<std::size_t>(step * columns_));  // NOLINT(modernize-avoid-c-arrays)
  std::vector<float> padded(static_cast<std::size_t>(padded_));
  for (std::int64_t start = first; start < end; start += step) {
    const std::int64_t count = std::min(step, end - start);
    weights_.read(start * columns_, std::span(buffer.get(), static_cast<std::size_t>(count * columns_)));
    for (std::int64_t i = 0; i < count; ++i) {
      std::copy_n(buffer.get() + (i * columns_), columns_, padded.begin());
      if (std::isinf(fastest_kernels().magnitude(padded))) {
        fail(
            "holds NaN or infinity, which no level can stand for. Check the checkpoint, or leave the layer in float "
            "with --pack-option quantize.exclude=NAME");
      }
      visit(start + i, std::span<const float>(padded));
    }
  }
}

// Without VNNI, x86 kernels add two products of a uint8 and an int8 in 16 bits, which holds 255 * 128 and no more.
float Matrix::scale_for_8_bits(std::span<const float> block) const {
  float size = fastest_kernels().magnitude(block);
  if (const auto distance = static_cast<std::size_t>(format_.pair_distance); distance > 0) {
    const auto count = static_cast<std::size_t>(columns_);
    std::vector<float> means(count - 1);
    for (std::size_t i = 0; i + distance < count; ++i) means[i] = (block[i] / 2) + (block[i + distance] / 2);
    // The last channel of one position is followed by the first of the next.
    for (std::size_t i = count - distance; i + 1 < count; ++i)
      means[i] = (block[i] / 2) + (block[i + distance + 1 - count] / 2);
    return std::max(size / 127, fastest_kernels().magnitude(means) / 63.5F);
  }
  return size / 127;
}

std::vector<float> Matrix::least_scales() const {
  std::vector<float> scales;
  each_row(0, rows_, [&](std::int64_t, std::span<const float> row) { scales.push_back(scale_for_8_bits(row)); });
  return scales;
}

/// `visit` gets each row, quantized.
template <class Visit>
void Matrix::quantize_rows(std::int64_t first, std::int64_t end, Visit&& visit) {
  const Kernels& kernels = fastest_kernels();
  std::vector<float> scales(static_cast<std::size_t>(blocks_));
  std::vector<std::int8_t> levels(static_cast<std::size_t>(padded_));
  const std::size_t block = levels.size() / scales.size();
  each_row(first, end, [&](std::int64_t number, std::span<const float> row) {
    if (!given_.empty()) {
      scales.front() = given_[static_cast<std::size_t>(number)];
    } else if (format_.bits == 4) {
      kernels.search_4_bit_scales(row, scales);
    } else {
      for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = scale_for_8_bits(row.subspan(i * block, block));
    }
    std::ranges::replace(scales, 0.0F, 1.0F);  // toolchains divide by a scale
    const bool narrow = format_.bits == 4;
    remember(number, scales, kernels.round(row, scales, narrow ? -8 : -127, narrow ? 7 : 127, levels.data()));
    visit(Row{number, row, scales, levels});
  });
}

void Matrix::remember(std::int64_t row, std::span<const float> scales, Squares squares) {
  const std::scoped_lock lock(mutex_);
  if (done_[static_cast<std::size_t>(row)]) return;
  done_[static_cast<std::size_t>(row)] = true;
  if (scale_bytes_left_ > 0) {
    scales_.resize(static_cast<std::size_t>(rows_ * blocks_));
    std::ranges::copy(scales, scales_.begin() + (row * blocks_));
  }
  squares_.resize(done_.size());
  squares_[static_cast<std::size_t>(row)] = squares;
  if (--rows_left_ > 0) return;
  Squares sums;
  for (const Squares& each : std::exchange(squares_, {})) sums = {sums.error + each.error, sums.signal + each.signal};
  error_ = sums.signal > 0 ? static_cast<float>(std::sqrt(sums.error / sums.signal)) : 0;
}

bool Matrix::recall(std::int64_t offset, std::span<std::byte> out) {
  const std::int64_t width = blocks_ * scale_bytes;
  const std::scoped_lock lock(mutex_);
  const auto end = done_.begin() + (rounded_up(offset + std::ssize(out), width) / width);
  const bool known = !scales_.empty() && std::find(done_.begin() + (offset / width), end, false) == end;
  if (known) copy_overlap(std::as_bytes(std::span(scales_)), 0, offset, out);
  scale_bytes_left_ -= std::ssize(out);
  if (scale_bytes_left_ <= 0) scales_ = std::vector<float>();
  return known;
}

std::vector<double> Matrix::added_to_products(std::span<const double> inputs) {
  const std::int64_t rows_of_group = rows_ / (std::ssize(inputs) / columns_);
  std::vector<double> added;
  quantize_rows(0, rows_, [&](const Row& row) {
    const auto input = inputs.subspan(static_cast<std::size_t>(row.number / rows_of_group * columns_),
                                      static_cast<std::size_t>(columns_));
    double& sum = added.emplace_back();
    for (std::size_t i = 0; i < input.size(); ++i)
      sum += ((row.levels[i] * double{row.scales[0]}) - row.weights[i]) * input[i];
  });
  return added;
}

void Matrix::read_levels(std::int64_t offset, std::span<std::byte> out) {
  const std::int64_t width = row_bytes();
  std::vector<std::byte> bytes(static_cast<std::size_t>(width));
  quantize_rows(offset / width, rounded_up(offset + std::ssize(out), width) / width, [&](const Row& row) {
    if (format_.is_unsigned) pack(row.levels, format_.bits, bytes);
    copy_overlap(format_.is_unsigned ? bytes : std::as_bytes(row.levels).first(bytes.size()), row.number * width,
                 offset, out);
  });
}

void Matrix::read_scales(std::int64_t offset, std::span<std::byte> out) {
  if (recall(offset, out)) return;
  const std::int64_t width = blocks_ * scale_bytes;
  quantize_rows(offset / width, rounded_up(offset + std::ssize(out), width) / width,
                [&](const Row& row) { copy_overlap(std::as_bytes(row.scales), row.number * width, offset, out); });
}

float Matrix::error() {
  std::unique_lock lock(mutex_);
  if (rows_left_ > 0) {
    lock.unlock();
    quantize_rows(0, rows_, [](const Row&) {});
    lock.lock();
  }
  return error_;
}

}  // namespace opweave::quantize
