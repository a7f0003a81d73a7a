// The loops that weights pass through. Pointers need no alignment.
#pragma once

#include <cstddef>
#include <cstdint>
#include <opweave/dtype.hpp>
#include <vector>

namespace opweave::impl {

/// Whether `convert` can produce this dtype. It can read any real one.
constexpr bool can_convert_to(DType dtype) { return bits_of(dtype) >= (is_floating(dtype) ? 16 : 8); }

/// Converts as PyTorch does: integers wrap, floats round to nearest even, and are truncated to integers.
void convert(DType from, const std::byte* in, DType to, std::byte* out, std::int64_t count);

/// Multiplies floats in place. Narrow ones are computed in float32.
void scale(DType dtype, std::byte* data, std::int64_t count, double factor);

bool any_finite_above(const std::byte* floats, std::int64_t count, float limit);

/// One axis of a copy. Strides count elements.
struct CopyAxis {
  std::int64_t size;
  std::int64_t from;
  std::int64_t to;
};

/// Copies a box of elements that are `width` bytes wide: 1, 2, 4 or 8.
void copy_strided(const std::byte* in, std::byte* out, std::vector<CopyAxis> axes, int width);

}  // namespace opweave::impl
