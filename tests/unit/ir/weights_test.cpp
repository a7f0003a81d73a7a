#include <gtest/gtest.h>
#include <zlib-ng.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "ir/tensors/scan.hpp"
#include "ir/tensors/storage.hpp"
#include "support/errors.hpp"

namespace opweave::impl {
namespace {

using Integers = std::vector<std::int64_t>;

std::int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

StoragePtr storage_over(const std::vector<std::byte>& bytes, std::uint32_t crc) {
  return make_storage(Input::view(bytes), {sizeof(opw_storage), 1, crc, "w", bytes.size()});
}

StoragePtr storage_over(const std::vector<std::byte>& bytes) {
  return storage_over(bytes, zng_crc32_z(0, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()));
}

/// The plainest way to compute what a lazy tensor stands for.
struct Dense {
  Shape shape;
  Integers values;

  [[nodiscard]] std::int64_t at(const Shape& index) const {
    std::int64_t flat = 0;
    for (std::size_t i = 0; i < shape.size(); ++i) flat = (flat * shape[i]) + index[i];
    return values[flat];
  }
  template <class Element>
  static Dense of(const Shape& shape, Element element) {
    Dense result{shape, {}};
    Shape index(shape.size());
    for (std::int64_t left = count_of(shape); left > 0; --left) {
      result.values.push_back(element(index));
      for (std::size_t i = shape.size(); i-- > 0 && ++index[i] == shape[i];) index[i] = 0;
    }
    return result;
  }
};

class Recipes : public testing::Test {
 protected:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }

  void start(DType dtype, const Shape& shape, const Shape& strides, std::int64_t offset) {
    std::int64_t length = offset + 1;
    for (std::size_t i = 0; i < shape.size(); ++i) length += (shape[i] - 1) * strides[i];
    Integers stored(length);
    for (std::int64_t& value : stored) value = below(120);
    bytes_ = tensor_of_integers(dtype, {length}, stored)->bytes();
    tensor_ = stored_tensor(storage_over(bytes_), dtype, shape, strides, offset);
    dense_ = Dense::of(shape, [&](const Shape& index) {
      return stored[std::inner_product(index.begin(), index.end(), strides.begin(), offset)];
    });
  }

  void permute(const Shape& order) {
    tensor_ = permuted(tensor_, order);
    Shape source(order.size());
    dense_ = Dense::of(tensor_->shape(), [&](const Shape& index) {
      for (std::size_t i = 0; i < order.size(); ++i) source[order[i]] = index[i];
      return dense_.at(source);
    });
  }

  void slice(std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
    tensor_ = sliced(tensor_, axis, start, count, step);
    dense_ = Dense::of(tensor_->shape(), [&](Shape index) {
      index[axis] = start + (index[axis] * step);
      return dense_.at(index);
    });
  }

  void append_reversal(std::int64_t axis) {
    const std::int64_t size = dense_.shape[axis];
    tensor_ = concatenated({tensor_, sliced(tensor_, axis, 0, 0, 1), sliced(tensor_, axis, size - 1, size, -1)}, axis);
    dense_ = Dense::of(tensor_->shape(), [&](Shape index) {
      index[axis] = std::min(index[axis], (2 * size) - 1 - index[axis]);
      return dense_.at(index);
    });
  }

  void negate_some(std::int64_t axis) {
    std::vector<double> factors(dense_.shape[axis]);
    for (double& factor : factors) factor = static_cast<double>(below(3) - 1);
    tensor_ = scaled(converted(tensor_, f16), axis, factors);
    dense_ = Dense::of(tensor_->shape(), [&](const Shape& index) {
      return dense_.at(index) * static_cast<std::int64_t>(factors[index[axis]]);
    });
  }

  void random_step() {
    const std::int64_t axis = below(std::ssize(dense_.shape));
    const std::int64_t size = dense_.shape[axis];
    const std::int64_t kind = below(6);
    if (kind == 0) {
      Shape order(dense_.shape.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::shuffle(order, random_);
      permute(order);
    } else if (kind == 1) {
      const std::int64_t start = below(size);
      const std::int64_t step = (below(3) + 1) * (below(2) == 0 ? 1 : -1);
      slice(axis, start, 1 + ((step > 0 ? size - 1 - start : -start) / step), step);
    } else if (kind == 2) {
      std::ranges::shuffle(dense_.shape, random_);
      tensor_ = reshaped(tensor_, dense_.shape);
    } else if (kind == 3) {
      append_reversal(axis);
    } else if (kind == 4) {
      negate_some(axis);
    } else {
      tensor_ = converted(tensor_, random_dtype());
    }
  }

  DType random_dtype() { return std::array{i8, i16, i32, i64, f16, bf16, f32, f64}[below(8)]; }

  void expect_equal() {
    ASSERT_EQ(tensor_->shape(), dense_.shape);
    ASSERT_TRUE(tensor_->integers() == dense_.values);
    const std::int64_t first = below(tensor_->numel());
    const std::int64_t count = below(tensor_->numel() - first + 1);
    std::vector<std::byte> part(count * bytes_of(tensor_->dtype()));
    tensor_->read(first, count, part.data());
    ASSERT_TRUE(tensor_of_bytes(tensor_->dtype(), {count}, part)->integers() ==
                Integers(dense_.values.begin() + first, dense_.values.begin() + first + count));
  }

  std::mt19937_64 random_{1};  // NOLINT(cert-msc51-cpp): seeded on purpose
  std::vector<std::byte> bytes_;
  TensorPtr tensor_;
  Dense dense_;
};

TEST_F(Recipes, AnyChainOfThemGivesAnyRangeOfItsElements) {
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Shape shape(below(4) + 1);
    Shape strides(shape.size());
    for (std::int64_t& size : shape) size = below(6) + 1;
    for (std::int64_t& stride : strides) stride = below(8) == 0 ? below(1500) : below(12);
    start(random_dtype(), shape, strides, below(5));
    for (std::int64_t steps = below(6); steps > 0; --steps) random_step();
    expect_equal();
  }
}

TEST_F(Recipes, TransposesLargerThanTheBufferWorkAtEveryWidth) {
  for (const DType dtype : {i8, f16, f32, f64}) {
    const std::int64_t columns = (9000 / bytes_of(dtype)) + 3;
    start(dtype, {37, columns}, {columns, 1}, 0);
    permute({1, 0});
    expect_equal();
    slice(0, 5, 40, 1);
    expect_equal();
  }
}

TEST(Storage, RefusesATensorThatReachesPastIt) {
  const std::vector<std::byte> bytes(24);
  const StoragePtr storage = storage_over(bytes);
  EXPECT_NO_THROW(stored_tensor(storage, f32, {2, 3}, {3, 1}, 0));
  EXPECT_NO_THROW(stored_tensor(storage, f32, {0, 9}, {9, 1}, 100));
  EXPECT_THROW(stored_tensor(storage, f32, {2, 3}, {3, 1}, 1), ExportError);
  EXPECT_THROW(stored_tensor(storage, f32, {2}, {-1}, 1), ExportError);
  EXPECT_THROW(stored_tensor(storage, f32, {2}, {1}, -1), ExportError);
  EXPECT_THROW(stored_tensor(storage, f32, {-2}, {1}, 0), ExportError);
  EXPECT_THROW(stored_tensor(storage, f32, {5}, {std::int64_t{1} << 62}, 0), ExportError);
  EXPECT_THROW(stored_tensor(storage, f32, {std::int64_t{1} << 32, std::int64_t{1} << 32}, {0, 0}, 0), ExportError);
  EXPECT_THROW(stored_tensor(storage, f32, {1 << 30}, {0}, 0), ExportError);
}

TEST(Storage, ChecksAllOfItsBytesWhenAnyAreRead) {
  std::vector<std::byte> bytes(400);
  const TensorPtr head = stored_tensor(storage_over(bytes), f32, {2}, {1}, 0);
  bytes.back() = std::byte{1};
  EXPECT_THROW(std::ignore = head->bytes(), ExportError);
}

TEST(Storage, ADeferredCheckCoversReadsInAnyOrderWithGapsAndOverlaps) {
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp): seeded on purpose
  std::vector<std::byte> bytes(300'000);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  for (int round = 0; round < 40; ++round) {
    const StoragePtr storage = storage_over(bytes);
    std::byte& victim = bytes[random() % bytes.size()];
    victim ^= static_cast<std::byte>(round % 2);
    storage->defer_check();
    for (int reads = 0; reads < round; ++reads) {
      std::vector<std::byte> part(random() % 60'000);
      storage->read(random() % (bytes.size() - part.size()), part);
    }
    if (round % 2 == 0) {
      EXPECT_NO_THROW(storage->verify());
    } else {
      EXPECT_THROW(storage->verify(), ExportError);
    }
  }
}

TEST(Identity, HoldsForTheSameCutOfOneStorageOnly) {
  const std::vector<std::byte> bytes(64 * 64 * 4);
  const StoragePtr storage = storage_over(bytes);
  const TensorPtr plain = stored_tensor(storage, f32, {64, 64}, {64, 1}, 0);
  const TensorPtr turned = stored_tensor(storage, f32, {64, 64}, {1, 64}, 0);
  EXPECT_TRUE(identical(*permuted(plain, {1, 0}), *turned));
  EXPECT_EQ(hash_of(*permuted(plain, {1, 0})), hash_of(*turned));
  EXPECT_TRUE(identical(*converted(plain, f16), *converted(plain, f16)));
  EXPECT_FALSE(identical(*plain, *turned));
  EXPECT_FALSE(identical(*sliced(plain, 0, 0, 32, 1), *sliced(plain, 0, 32, 32, 1)));
  EXPECT_FALSE(identical(*plain, *stored_tensor(storage_over(bytes), f32, {64, 64}, {64, 1}, 0)));
  EXPECT_FALSE(identical(*scaled(plain, 0, std::vector(64, 2.0)), *scaled(plain, 0, std::vector(64, 3.0))));
}

TEST(Scan, SeesEveryFiniteElementOfAViewAndNoOther) {
  std::vector<double> values(300 * 300, 9);
  values[0] = std::numeric_limits<double>::infinity();
  values[1] = std::nan("");
  values.back() = -10;
  const TensorPtr turned = permuted(tensor_of_reals(f32, {300, 300}, values), {1, 0});
  EXPECT_TRUE(has_finite_above(*turned, 9));
  EXPECT_FALSE(has_finite_above(*turned, 10));
  EXPECT_FALSE(has_finite_above(*sliced(turned, 0, 0, 299, 1), 9));
}

std::vector<double> through(DType dtype, const std::vector<double>& values) {
  return tensor_of_reals(dtype, {std::ssize(values)}, values)->reals();
}

TEST(Conversion, RoundsToTheNearestEven) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  EXPECT_EQ(through(f16, {2049, 2051, 65519, 65520, -1e9, 0x1p-25, 0x1.8p-24, 0x1.ffcp-15}),
            (std::vector<double>{2048, 2052, 65504, infinity, -infinity, 0, 0x1p-23, 0x1p-14}));
  EXPECT_EQ(through(bf16, {257, 259, 3.4e38}), (std::vector<double>{256, 260, infinity}));
  EXPECT_TRUE(std::isnan(through(f16, {std::nan("")})[0]) && std::isnan(through(bf16, {std::nan("")})[0]));
}

TEST(Conversion, TruncatesAndWrapsIntegers) {
  EXPECT_EQ(through(i32, {-2.7, 2.7}), (std::vector<double>{-2, 2}));
  EXPECT_EQ(through(boolean, {0.1, -0.0}), (std::vector<double>{1, 0}));
  EXPECT_EQ(tensor_of_integers(u8, {2}, Integers{-1, 257})->integers(), (Integers{255, 1}));
  EXPECT_EQ(tensor_of_integers(i64, {1}, Integers{INT64_MAX})->integers(), Integers{INT64_MAX});
}

/// Groups of eight take the processor's instructions, and single elements the portable code.
TEST(Conversion, OfHalvesIsTheSameInHardwareAndSoftware) {
  std::vector<std::byte> patterns(4 << 16);
  for (std::uint32_t i = 0; i < 1U << 16U; ++i) {
    const std::uint32_t bits = (i << 16U) | (i % 3 == 0 ? 0x1000U : i * 40503U % 0x10000U);
    std::memcpy(&patterns[4 * i], &bits, 4);
  }
  for (const TensorPtr& tensor : {converted(tensor_of_bytes(f32, {1 << 16}, patterns), f16),
                                  converted(sliced(tensor_of_bytes(f16, {1 << 16, 2}, patterns), 1, 1, 1, 1), f32)}) {
    std::vector<std::byte> singly(tensor->byte_count());
    for (std::int64_t i = 0; i < tensor->numel(); ++i) tensor->read(i, 1, &singly[i * bytes_of(tensor->dtype())]);
    EXPECT_TRUE(singly == tensor->bytes());
  }
}

TEST(Conversion, ReadsFloat8ButDeclinesToWriteIt) {
  const auto value = [](DType dtype, int bits) { return tensor_of_bytes(dtype, {}, {std::byte(bits)})->reals()[0]; };
  EXPECT_EQ(value(f8e4m3fn, 0x7E), 448);
  EXPECT_EQ(value(f8e4m3fnuz, 0xFF), -240);
  EXPECT_EQ(value(f8e5m2, 0x7B), 57344);
  EXPECT_EQ(value(f8e5m2fnuz, 0x01), 0x1p-17);
  EXPECT_THROW(through(f8e5m2, {1}), Decline);
}

}  // namespace
}  // namespace opweave::impl
