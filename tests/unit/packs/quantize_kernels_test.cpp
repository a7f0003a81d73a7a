#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "plugins/domains/quantize/kernels/kernels.hpp"

namespace opweave::quantize {
namespace {

struct Rounded {
  std::vector<float> scales;
  std::vector<std::int8_t> levels;
  Squares squares;
};

Rounded in_4_bits(const Kernels& kernels, const std::vector<float>& row, std::size_t block) {
  Rounded result{std::vector<float>(row.size() / block), std::vector<std::int8_t>(row.size()), {}};
  kernels.search_4_bit_scales(row, result.scales);
  result.squares = kernels.round(row, result.scales, -8, 7, result.levels.data());
  return result;
}

TEST(QuantizeKernels, ThePortableOnesGiveTheSameBytes) {
  std::mt19937 chance(1);  // NOLINT(bugprone-random-generator-seed): the test is to repeat
  std::student_t_distribution<float> with_outliers(2);
  for (const float size : {1e-42F, 1e-30F, 0.02F, 1e12F}) {
    std::vector<float> row(4096);
    for (float& weight : row) weight = size * with_outliers(chance);
    EXPECT_EQ(portable_kernels().magnitude(row), fastest_kernels().magnitude(row));
    for (const std::size_t block : {16, 32, 256}) {
      const Rounded portable = in_4_bits(portable_kernels(), row, block);
      const Rounded fastest = in_4_bits(fastest_kernels(), row, block);
      EXPECT_EQ(portable.scales, fastest.scales);
      EXPECT_EQ(portable.levels, fastest.levels);
      EXPECT_EQ(portable.squares.error, fastest.squares.error);
    }
  }
}

TEST(QuantizeKernels, WeightsThatAreOnLevelsStayExact) {
  for (const int lowest : {-8, -7}) {
    std::vector<float> row(32);
    for (int i = 0; i < 32; ++i) row[i] = static_cast<float>(lowest + (i % (8 - lowest))) / 4;
    EXPECT_LT(in_4_bits(fastest_kernels(), row, 32).squares.error, 1e-10);
  }
}

TEST(QuantizeKernels, WhatIsNotFiniteHasAnInfiniteMagnitude) {
  for (const float weight : {NAN, -NAN, -INFINITY})
    EXPECT_EQ(fastest_kernels().magnitude(std::vector{1.0F, weight, 2.0F}), INFINITY);
}

}  // namespace
}  // namespace opweave::quantize
