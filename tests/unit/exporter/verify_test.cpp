#include <gtest/gtest.h>
#include <zlib-ng.h>

#include <cmath>
#include <random>

#include "exporter/verify/compare.hpp"
#include "exporter/verify/npz.hpp"
#include "support/errors.hpp"

namespace opweave::impl {
namespace {

using namespace std::string_literals;

std::string little_endian(std::uint64_t value, std::size_t width) {
  return {reinterpret_cast<const char*>(&value), width};
}

std::string npy(const std::string& header, const std::string& data) {
  return "\x93NUMPY\1\0"s + little_endian(header.size(), 2) + header + data;
}

/// A zip archive with one stored member, "a.npy".
std::string npz(const std::string& member) {
  const std::string facts =
      little_endian(zng_crc32_z(0, reinterpret_cast<const std::uint8_t*>(member.data()), member.size()), 4) +
      little_endian(member.size(), 4) + little_endian(member.size(), 4) + little_endian(5, 4);
  const std::string local = "PK\3\4" + std::string(10, '\0') + facts + "a.npy" + member;
  const std::string directory = "PK\1\2" + std::string(12, '\0') + facts + std::string(14, '\0') + "a.npy";
  return local + directory + "PK\5\6" + std::string(4, '\0') + little_endian(1, 2) + little_endian(1, 2) +
         little_endian(directory.size(), 4) + little_endian(local.size(), 6);
}

Arrays read(const std::string& file) { return read_npz(std::as_bytes(std::span(file))); }

const std::string fortran =
    npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", "\0\1\0\4\0\2\0\5\0\3\0\6"s);

TEST(Npz, ReadsEitherOrder) {
  const TensorPtr array = read(npz(fortran)).at("a");
  EXPECT_EQ(type_text(*array), "i16[2, 3]");
  EXPECT_EQ(array->integers(), (Shape{1, 2, 3, 4, 5, 6}));
}

TEST(Npz, ReadsScalarsEmptyAndComplexArrays) {
  const auto type = [](const std::string& dtype, const std::string& shape, std::size_t bytes) {
    const std::string header = "{'descr': '" + dtype + "', 'fortran_order': False, 'shape': " + shape + "}";
    return type_text(*read(npz(npy(header, std::string(bytes, '\0')))).at("a"));
  };
  EXPECT_EQ(type("|b1", "()", 1), "bool[]");
  EXPECT_EQ(type("<f2", "(0, 3)", 0), "f16[0, 3]");
  EXPECT_EQ(type("<c8", "(3,)", 24), "f32[3, 2]");
  EXPECT_THROW(type("<f4", "(3,)", 8), ExportError);
  EXPECT_THROW(type("<f4", "(-1,)", 0), ExportError);
  EXPECT_THROW(type("<f4", "(4611686018427387904, 4)", 0), ExportError);
  EXPECT_EQ(read(npz(npy("{'descr': '|O', 'fortran_order': False, 'shape': ()}", "pickle"))).at("a"), nullptr);
}

TEST(Npz, DamageIsRefusedOrHarmless) {
  std::mt19937 random(1);
  const auto damaged = [&](std::string bytes) {
    bytes[random() % bytes.size()] = "\0\xff(),:' 09"[random() % 10];
    return random() % 8 == 0 ? bytes.substr(0, random() % bytes.size()) : bytes;
  };
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    try {
      for (const auto& [name, array] : read(i % 2 == 0 ? damaged(npz(fortran)) : npz(damaged(fortran)))) {
        EXPECT_TRUE(!array || array->bytes().size() == 12U);
      }
    } catch (const ExportError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

bool matches(const std::vector<double>& got, const std::vector<double>& want, DType dtype = f32) {
  const Shape shape{std::ssize(got)};
  return compare(*tensor_of_reals(dtype, shape, got), *tensor_of_reals(dtype, shape, want), {}).comparison.matches;
}

TEST(Compare, ToleratesRoundingOnly) {
  EXPECT_TRUE(matches({1.001, 0.0005}, {1, 0}));
  EXPECT_FALSE(matches({1.003, 0}, {1, 0}));
  EXPECT_FALSE(matches({1, 1.1, 1e9}, {1, 1, 1e9})) << "one huge value must not hide the rest";
  EXPECT_TRUE(matches({1.01}, {1}, f16));
  EXPECT_TRUE(matches({std::nan(""), HUGE_VAL}, {std::nan(""), HUGE_VAL}));
  EXPECT_FALSE(matches({std::nan("")}, {1}));
  EXPECT_FALSE(matches({1e30}, {HUGE_VAL}));
}

TEST(Compare, MasksHideNothing) {
  EXPECT_FALSE(matches({1.1, -1e9, -1e9, -1e9}, {1, -1e9, -1e9, -1e9}));
  EXPECT_FALSE(matches({1.1, -9999, -10003, -1e4}, {1, -9999, -10003, -1e4}));
  EXPECT_FALSE(matches({1.1, -1e9, -1e9, -2e9, -2e9, -2e9}, {1, -1e9, -1e9, -2e9, -2e9, -2e9}));
  EXPECT_FALSE(matches({0.1, -1e9}, {0, -1e9}));
  EXPECT_TRUE(matches({3.5, 2e5, -5e5, 9e5, 3e6, 7e6}, {3, 2e5, -5e5, 9e5, 3e6, 7e6})) << "large values are no mask";
}

TEST(Compare, IntegersAreExact) {
  const std::int64_t large = std::int64_t{1} << 60;
  const Comparison result = compare(*tensor_of_integers(i64, {2, 1}, Shape{0, large + 1}),
                                    *tensor_of_integers(i64, {2, 1}, Shape{0, large}), {})
                                .comparison;
  EXPECT_FALSE(result.matches);
  EXPECT_TRUE(result.detail.ends_with(
      "1 of 2 values differ, the first at [1, 0] is 1152921504606846977 for 1152921504606846976"));
}

}  // namespace
}  // namespace opweave::impl
