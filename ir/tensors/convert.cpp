#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>

#include "ir/tensors/kernels.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace opweave::impl {
namespace {

static_assert(std::endian::native == std::endian::little, "PyTorch's files and ONNX's are little-endian");

/// Elements pass through a buffer of this many floats, doubles or integers.
constexpr std::int64_t block = 1024;

template <class In, class Out, class Function>
void map(const std::byte* __restrict in, std::byte* __restrict out, std::int64_t count, Function function) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
    In value;
    std::memcpy(&value, in + (i * sizeof(In)), sizeof(In));
    const auto result = static_cast<Out>(function(value));
    std::memcpy(out + (i * sizeof(Out)), &result, sizeof(Out));
  }
}

template <class In, class Out>
void cast(const std::byte* in, std::byte* out, std::int64_t count) {
  map<In, Out>(in, out, count, [](In value) { return value; });
}

template <class Real>
void multiply(std::byte* data, std::int64_t count, Real factor) {
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
    Real value;
    std::memcpy(&value, data + (i * sizeof(Real)), sizeof(Real));
    value *= factor;
    std::memcpy(data + (i * sizeof(Real)), &value, sizeof(Real));
  }
}

/// The value of a narrow float's bits, where they stand for a finite number.
float finite_value(std::uint32_t bits, unsigned exponent_bits, unsigned fraction_bits, int bias) {
  const auto exponent = static_cast<int>((bits >> fraction_bits) & ((1U << exponent_bits) - 1));
  const std::uint32_t digits = (bits & ((1U << fraction_bits) - 1)) | (exponent != 0 ? 1U << fraction_bits : 0);
  const float size =
      std::ldexp(static_cast<float>(digits), std::max(exponent, 1) - bias - static_cast<int>(fraction_bits));
  return (bits >> (exponent_bits + fraction_bits)) != 0 ? -size : size;
}

float from_half(std::uint32_t bits) {
  if ((bits & 0x7C00U) != 0x7C00U) return finite_value(bits, 5, 10, 15);
  const std::uint32_t fraction = (bits & 0x3FFU) << 13U;
  return std::bit_cast<float>(((bits & 0x8000U) << 16U) | (fraction != 0 ? 0x7FC00000U | fraction : 0x7F800000U));
}

float from_float8(DType dtype, std::uint32_t bits) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  if (dtype == f8e5m2) return from_half(bits << 8U);
  if (dtype == f8e4m3fn) return (bits & 0x7FU) == 0x7FU ? nan : finite_value(bits, 4, 3, 7);
  if (bits == 0x80U) return nan;
  return dtype == f8e4m3fnuz ? finite_value(bits, 4, 3, 8) : finite_value(bits, 5, 2, 16);
}

std::uint32_t to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = (bits >> 16U) & 0x8000U;
  const std::uint32_t size = bits & 0x7FFFFFFFU;
  if (size > 0x7F800000U) return sign | 0x7E00U | ((size >> 13U) & 0x3FFU);
  if (size >= 0x477FF000U) return sign | 0x7C00U;
  // Below 2^-14 the step is 2^-24, as it is for floats next to 0.5: adding that does the rounding.
  if (size < 0x38800000U) return sign | (std::bit_cast<std::uint32_t>(std::fabs(value) + 0.5F) - 0x3F000000U);
  return sign | ((size - 0x38000000U + 0xFFFU + ((size >> 13U) & 1U)) >> 13U);
}

std::uint32_t to_bfloat(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? 0x7FC0U : (bits + 0x7FFFU + ((bits >> 16U) & 1U)) >> 16U;
}

#ifdef __x86_64__
/// Converts whole groups of eight between f16 and f32, and returns how many elements that was.
[[gnu::target("avx,f16c")]] std::int64_t convert_by_f16c(DType from, const std::byte* in, std::byte* out,
                                                         std::int64_t count) {
  std::int64_t i = 0;
  for (; from == f32 && i + 8 <= count; i += 8) {
    const __m256 floats = _mm256_loadu_ps(reinterpret_cast<const float*>(in + (i * 4)));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + (i * 2)), _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
  }
  for (; from == f16 && i + 8 <= count; i += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + (i * 2)));
    _mm256_storeu_ps(reinterpret_cast<float*>(out + (i * 4)), _mm256_cvtph_ps(halves));
  }
  return i;
}

std::int64_t convert_in_hardware(DType from, const std::byte* in, std::byte* out, std::int64_t count) {
  return __builtin_cpu_supports("avx2") ? convert_by_f16c(from, in, out, count) : 0;  // AVX2 came after F16C
}
#else
std::int64_t convert_in_hardware(DType, const std::byte*, std::byte*, std::int64_t) { return 0; }
#endif

/// C++ leaves NaN and overflow undefined. They get what PyTorch gives on x86, on every machine.
template <class Integer, class Wide>
Integer to_integer(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::is_same_v<Integer, std::uint64_t> && value >= 0x1p63 && value < 0x1p64) return static_cast<Integer>(value);
    const double limit = std::is_same_v<Integer, std::int32_t> ? 0x1p31 : 0x1p63;
    return static_cast<Integer>(static_cast<std::int64_t>(std::fabs(value) < limit ? value : -limit));
  } else {
    return static_cast<Integer>(value);
  }
}

/// Converts from f32, f64, i64 or u64.
template <class Wide>
void narrow(const std::byte* in, DType to, std::byte* out, std::int64_t count) {
  const auto integers = [&]<class Integer>(Integer) {
    map<Wide, Integer>(in, out, count, [](Wide value) { return to_integer<Integer>(value); });
  };
  if (to == boolean) {
    map<Wide, std::uint8_t>(in, out, count, [](Wide value) { return value != 0; });
  } else if (to == f32) {
    cast<Wide, float>(in, out, count);
  } else if (to == f64) {
    cast<Wide, double>(in, out, count);
  } else if (to == bf16) {
    map<Wide, std::uint16_t>(in, out, count, [](Wide value) { return to_bfloat(static_cast<float>(value)); });
  } else if (to == f16) {
    const std::int64_t done = std::is_same_v<Wide, float> ? convert_in_hardware(f32, in, out, count) : 0;
    map<Wide, std::uint16_t>(in + (done * 4), out + (done * 2), count - done,
                             [](Wide value) { return to_half(static_cast<float>(value)); });
  } else if (!is_integer(to)) {
    throw std::logic_error("a conversion to a dtype that has none");
  } else if (bytes_of(to) == 1) {
    integers(std::uint8_t{});
  } else if (bytes_of(to) == 2) {
    integers(std::uint16_t{});
  } else if (bytes_of(to) == 4) {
    to == i32 ? integers(std::int32_t{}) : integers(std::uint32_t{});
  } else {
    to == i64 ? integers(std::int64_t{}) : integers(std::uint64_t{});
  }
}

/// Converts a narrow float to f32, and a narrow integer to i64.
void widen(DType from, const std::byte* in, std::byte* out, std::int64_t count) {
  if (from == f16) {
    const std::int64_t done = convert_in_hardware(f16, in, out, count);
    map<std::uint16_t, float>(in + (done * 2), out + (done * 4), count - done, from_half);
  } else if (from == bf16) {
    map<std::uint16_t, std::uint32_t>(in, out, count, [](std::uint32_t bits) { return bits << 16U; });
  } else if (is_floating(from)) {
    map<std::uint8_t, float>(in, out, count, [from](std::uint32_t bits) { return from_float8(from, bits); });
  } else if (from == boolean) {
    map<std::uint8_t, std::int64_t>(in, out, count, [](std::uint8_t value) { return value != 0; });
  } else if (!is_integer(from)) {
    throw std::logic_error("a conversion from a dtype that has none");
  } else if (bytes_of(from) == 1) {
    (from == i8 ? cast<std::int8_t, std::int64_t> : cast<std::uint8_t, std::int64_t>)(in, out, count);
  } else if (bytes_of(from) == 2) {
    (from == i16 ? cast<std::int16_t, std::int64_t> : cast<std::uint16_t, std::int64_t>)(in, out, count);
  } else {
    (from == i32 ? cast<std::int32_t, std::int64_t> : cast<std::uint32_t, std::int64_t>)(in, out, count);
  }
}

}  // namespace

void convert(DType from, const std::byte* in, DType to, std::byte* out, std::int64_t count) {
  if (from == to) {
    std::copy_n(in, count * bytes_of(from), out);
  } else if (bits_of(from) == 4) {
    convert(from == u4 ? u8 : i8, in, to, out, count);
  } else if (from == f32) {
    narrow<float>(in, to, out, count);
  } else if (from == f64) {
    narrow<double>(in, to, out, count);
  } else if (from == i64) {
    narrow<std::int64_t>(in, to, out, count);
  } else if (from == u64) {
    narrow<std::uint64_t>(in, to, out, count);
  } else {
    std::array<std::byte, block * 8> wide;
    for (std::int64_t i = 0; i < count; i += block) {
      const std::int64_t n = std::min(block, count - i);
      widen(from, in + (i * bytes_of(from)), wide.data(), n);
      convert(is_floating(from) ? f32 : i64, wide.data(), to, out + (i * bytes_of(to)), n);
    }
  }
}

bool any_finite_above(const std::byte* floats, std::int64_t count, float limit) {
  // Magnitudes are ordered as their bits are, and integers vectorise better.
  constexpr std::int32_t infinity = 0x7F800000;
  const auto limit_bits = std::bit_cast<std::int32_t>(limit);
  int found = 0;
  for (std::size_t i = 0; i < static_cast<std::size_t>(count); ++i) {
    std::int32_t bits = 0;
    std::memcpy(&bits, floats + (i * sizeof(bits)), sizeof(bits));
    bits &= std::numeric_limits<std::int32_t>::max();
    found |= static_cast<int>(bits > limit_bits) & static_cast<int>(bits < infinity);
  }
  return found != 0;
}

void scale(DType dtype, std::byte* data, std::int64_t count, double factor) {
  if (dtype == f64) {
    multiply(data, count, factor);
  } else if (dtype == f32) {
    multiply(data, count, static_cast<float>(factor));
  } else {
    std::array<std::byte, block * sizeof(float)> wide;
    for (std::int64_t i = 0; i < count; i += block) {
      const std::int64_t n = std::min(block, count - i);
      convert(dtype, data + (i * bytes_of(dtype)), f32, wide.data(), n);
      multiply(wide.data(), n, static_cast<float>(factor));
      convert(f32, wide.data(), dtype, data + (i * bytes_of(dtype)), n);
    }
  }
}

}  // namespace opweave::impl
