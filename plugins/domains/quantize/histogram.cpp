#include "histogram.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace opweave::quantize {
namespace {

/// What is left is the sign, the exponent, and 6 bits of the fraction: a bin is at most 1.6% wide.
constexpr unsigned dropped_bits = 17;
constexpr std::size_t bins = std::size_t{1} << (32 - dropped_bits);
constexpr std::size_t negative = bins / 2;
constexpr std::size_t infinite = 0x7F800000U >> dropped_bits;

}  // namespace

void Histogram::add(std::span<const float> values) {
  counts_.resize(bins);
  Range extremes = extremes_;
  for (const float value : values) {
    ++counts_[std::bit_cast<std::uint32_t>(value) >> dropped_bits];
    extremes = {std::min(extremes.lowest, value), std::max(extremes.highest, value)};
  }
  extremes_ = extremes;
}

bool Histogram::is_finite() const {
  for (std::size_t bin = infinite; !counts_.empty() && bin < negative; ++bin) {
    if (counts_[bin] + counts_[negative + bin] > 0) return false;
  }
  return true;
}

Range Histogram::range(double percentile) const {
  if (counts_.empty()) return {};
  // Zeros need no range, and a tensor may hold little else.
  const std::uint64_t total = std::reduce(counts_.begin(), counts_.end()) - counts_[0] - counts_[negative];
  const auto clipped = static_cast<std::uint64_t>(static_cast<double>(total) * (1 - (percentile / 100)));
  std::size_t bin = infinite - 1;
  for (std::uint64_t above = 0; bin > 0; --bin) {
    above += counts_[bin] + counts_[negative + bin];
    if (above > clipped) break;
  }
  const auto size = std::bit_cast<float>(static_cast<std::uint32_t>((bin + 1) << dropped_bits));
  return {std::max(extremes_.lowest, -size), std::min(extremes_.highest, size)};
}

}  // namespace opweave::quantize
