// Element types, shared by packs and hosts.
#pragma once

#include <opweave/abi.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace opweave {

enum class DType : opw_dtype {  // NOLINT(performance-enum-size): as wide as in the C interface
  undefined = OPW_UNDEFINED,
  f32 = OPW_F32,
  u8 = OPW_U8,
  i8 = OPW_I8,
  u16 = OPW_U16,
  i16 = OPW_I16,
  i32 = OPW_I32,
  i64 = OPW_I64,
  boolean = OPW_BOOLEAN,
  f16 = OPW_F16,
  f64 = OPW_F64,
  u32 = OPW_U32,
  u64 = OPW_U64,
  c64 = OPW_C64,
  c128 = OPW_C128,
  bf16 = OPW_BF16,
  f8e4m3fn = OPW_F8E4M3FN,
  f8e4m3fnuz = OPW_F8E4M3FNUZ,
  f8e5m2 = OPW_F8E5M2,
  f8e5m2fnuz = OPW_F8E5M2FNUZ,
  u4 = OPW_U4,
  i4 = OPW_I4,
};
using enum DType;

namespace detail {

enum class Family : std::uint8_t { other, truth, unsigned_integer, signed_integer, floating, complex };

struct DTypeFacts {
  std::string_view name;
  Family family;
  int bytes;
};

inline constexpr std::array<DTypeFacts, 23> dtype_facts{{
    {"?", Family::other, 0},
    {"f32", Family::floating, 4},
    {"u8", Family::unsigned_integer, 1},
    {"i8", Family::signed_integer, 1},
    {"u16", Family::unsigned_integer, 2},
    {"i16", Family::signed_integer, 2},
    {"i32", Family::signed_integer, 4},
    {"i64", Family::signed_integer, 8},
    {"?", Family::other, 0},
    {"bool", Family::truth, 1},
    {"f16", Family::floating, 2},
    {"f64", Family::floating, 8},
    {"u32", Family::unsigned_integer, 4},
    {"u64", Family::unsigned_integer, 8},
    {"c64", Family::complex, 8},
    {"c128", Family::complex, 16},
    {"bf16", Family::floating, 2},
    {"f8e4m3fn", Family::floating, 1},
    {"f8e4m3fnuz", Family::floating, 1},
    {"f8e5m2", Family::floating, 1},
    {"f8e5m2fnuz", Family::floating, 1},
    {"u4", Family::unsigned_integer, 1},
    {"i4", Family::signed_integer, 1},
}};

constexpr const DTypeFacts& facts(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  return dtype_facts[index < dtype_facts.size() ? index : 0];
}

}  // namespace detail

constexpr std::string_view name_of(DType dtype) { return detail::facts(dtype).name; }
/// Of an element in memory.
constexpr int bytes_of(DType dtype) { return detail::facts(dtype).bytes; }
/// Of an element in an ONNX file.
constexpr int bits_of(DType dtype) { return dtype == u4 || dtype == i4 ? 4 : 8 * bytes_of(dtype); }
constexpr bool is_floating(DType dtype) { return detail::facts(dtype).family == detail::Family::floating; }
constexpr bool is_complex(DType dtype) { return detail::facts(dtype).family == detail::Family::complex; }
constexpr bool is_unsigned(DType dtype) { return detail::facts(dtype).family == detail::Family::unsigned_integer; }

/// Signed or unsigned; bool is not an integer.
constexpr bool is_integer(DType dtype) {
  return is_unsigned(dtype) || detail::facts(dtype).family == detail::Family::signed_integer;
}

/// The dtype of a complex number's parts; any other dtype is its own.
constexpr DType real_of(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == c64 ? f32 : f64;
}

/// The reverse of name_of.
constexpr std::optional<DType> dtype_named(std::string_view name) {
  for (std::size_t i = 0; i < detail::dtype_facts.size(); ++i) {
    if (detail::dtype_facts[i].bytes > 0 && detail::dtype_facts[i].name == name) return static_cast<DType>(i);
  }
  return std::nullopt;
}

/// PyTorch's promote_types.
constexpr DType promote(DType a, DType b) {
  if (a == b || b == boolean) return a;
  if (a == boolean) return b;
  if (is_complex(a) || is_complex(b)) return promote(real_of(a), real_of(b)) == f64 ? c128 : c64;
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (bytes_of(a) != bytes_of(b)) return bytes_of(a) > bytes_of(b) ? a : b;
  if (is_floating(a)) return f32;
  if (bytes_of(a) == 1) return i16;
  return bytes_of(a) == 2 ? i32 : i64;
}

}  // namespace opweave
