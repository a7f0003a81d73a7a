// Each loop over the lanes becomes a few vector instructions.
#include "kernels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace opweave::quantize {
namespace {

using Lanes = std::array<float, lanes>;

/// The inverse of a smaller number may overflow.
constexpr float least_scale = 0x1p-120F;

/// To the nearest level, with halves to even.
[[gnu::always_inline]] inline float level_of(float steps, float lowest, float highest) {
  constexpr float no_fraction_bits = 0x1.8p23F;
  const float clipped = std::min(std::max(steps, lowest), highest);
  return (clipped + no_fraction_bits) - no_fraction_bits;
}

/// As integers, the bits of floats without their signs are in the order of their sizes, with NaN on top.
[[gnu::always_inline]] inline float magnitude(std::span<const float> weights) {
  std::int32_t largest = 0;
  for (const float weight : weights) largest = std::max(largest, std::bit_cast<std::int32_t>(weight) & 0x7FFFFFFF);
  return std::bit_cast<float>(std::min(largest, std::bit_cast<std::int32_t>(std::numeric_limits<float>::infinity())));
}

/// Each lane tries another place for the largest weight, from level -7 to well past -8, and fits the scale to the
/// levels that this gives.
[[gnu::always_inline]] inline float best_scale(std::span<const float> block) {
  constexpr Lanes places = [] {
    Lanes all{};
    for (std::size_t lane = 0; lane < lanes; ++lane) all[lane] = -7 - (static_cast<float>(lane) / 8);
    return all;
  }();
  const float size = magnitude(block);
  if (size < 16 * least_scale) return 0;
  std::int32_t is_positive = 0;
  for (const float weight : block) is_positive |= static_cast<std::int32_t>(weight == size);
  const float extreme = is_positive != 0 ? size : -size;
  const float inverse = 1 / extreme;

  Lanes products{};
  Lanes squares{};
  for (const float weight : block) {
    const float share = weight * inverse;
#pragma GCC unroll 1
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const float level = level_of(share * places[lane], -8, 7);
      products[lane] += share * level;
      squares[lane] += level * level;
    }
  }
  Lanes explained;
  for (std::size_t lane = 0; lane < lanes; ++lane) explained[lane] = products[lane] * products[lane] / squares[lane];
  const float most = magnitude(explained);
  const auto best = static_cast<std::size_t>(std::ranges::find(explained, most) - explained.begin());
  return extreme * (products[best] / squares[best]);
}

[[gnu::always_inline]] inline void search_4_bit_scales(std::span<const float> row, std::span<float> scales) {
  const std::size_t block = row.size() / scales.size();
  for (std::size_t i = 0; i < scales.size(); ++i) scales[i] = best_scale(row.subspan(i * block, block));
}

[[gnu::always_inline]] inline Squares round(std::span<const float> row, std::span<const float> scales, int lowest,
                                            int highest, std::int8_t* __restrict levels) {
  const std::size_t block = row.size() / scales.size();
  Lanes errors{};
  Lanes signals{};
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const float scale = scales[i];
    const float inverse = std::abs(scale) < least_scale ? 0 : 1 / scale;
    for (std::size_t first = i * block; first < (i + 1) * block; first += lanes) {
#pragma GCC unroll 1
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        const float weight = row[first + lane];
        const float level = level_of(weight * inverse, static_cast<float>(lowest), static_cast<float>(highest));
        const float error = weight - (level * scale);
        errors[lane] += error * error;
        signals[lane] += weight * weight;
        levels[first + lane] = static_cast<std::int8_t>(static_cast<std::int32_t>(level));
      }
    }
  }
  Squares sums;
  for (std::size_t lane = 0; lane < lanes; ++lane) sums = {sums.error + errors[lane], sums.signal + signals[lane]};
  return sums;
}

#ifdef __x86_64__
/// The same code, compiled for wider registers.
template <auto kernel, class... Parameters>
[[gnu::target("avx2")]] auto with_avx2(Parameters... parameters) {
  return kernel(parameters...);
}
#endif

}  // namespace

const Kernels& portable_kernels() {
  static constexpr Kernels kernels{magnitude, search_4_bit_scales, round};
  return kernels;
}

const Kernels& fastest_kernels() {
#ifdef __x86_64__
  using Row = std::span<const float>;
  static constexpr Kernels avx2{with_avx2<magnitude, Row>, with_avx2<search_4_bit_scales, Row, std::span<float>>,
                                with_avx2<round, Row, Row, int, int, std::int8_t*>};
  if (__builtin_cpu_supports("avx2")) return avx2;
#endif
  return portable_kernels();
}

}  // namespace opweave::quantize
