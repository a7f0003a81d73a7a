// The loops that round weights to levels.
#pragma once

#include <cstdint>
#include <span>

namespace opweave::quantize {

/// Rows and blocks are padded with zeros to a multiple of this.
inline constexpr std::size_t lanes = 16;

/// The squares of a row's rounding errors, and of its weights, summed.
struct Squares {
  double error = 0;
  double signal = 0;
};

struct Kernels {
  /// The largest size of a weight, or infinity if one is not finite.
  float (*magnitude)(std::span<const float> weights);
  /// For each of the equal blocks of a row, the scale with which the levels -8 to 7 give the least squared error. It
  /// may be negative, so that the largest weight can have the level -8 whatever its sign.
  void (*search_4_bit_scales)(std::span<const float> row, std::span<float> scales);
  /// Rounds each block with its scale, to the levels from `lowest` to `highest`.
  Squares (*round)(std::span<const float> row, std::span<const float> scales, int lowest, int highest,
                   std::int8_t* levels);
};

/// Both give the same bytes, since each sum has a fixed order.
const Kernels& portable_kernels();
const Kernels& fastest_kernels();

}  // namespace opweave::quantize
