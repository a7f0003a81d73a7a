#include "enums.hpp"

#include <array>
#include <span>

#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

struct DTypeNames {
  std::int64_t number;  ///< neither c10's nor ONNX's
  std::string_view name;
  std::string_view storage;
  DType dtype;
};

constexpr std::array<DTypeNames, 21> dtypes{{
    {1, "torch.uint8", "torch.ByteStorage", u8},
    {2, "torch.int8", "torch.CharStorage", i8},
    {3, "torch.int16", "torch.ShortStorage", i16},
    {4, "torch.int32", "torch.IntStorage", i32},
    {5, "torch.int64", "torch.LongStorage", i64},
    {6, "torch.float16", "torch.HalfStorage", f16},
    {7, "torch.float32", "torch.FloatStorage", f32},
    {8, "torch.float64", "torch.DoubleStorage", f64},
    {9, "torch.complex32", {}, undefined},
    {10, "torch.complex64", "torch.ComplexFloatStorage", c64},
    {11, "torch.complex128", "torch.ComplexDoubleStorage", c128},
    {12, "torch.bool", "torch.BoolStorage", boolean},
    {13, "torch.bfloat16", "torch.BFloat16Storage", bf16},
    {28, "torch.uint16", {}, u16},
    {29, "torch.float8_e4m3fn", {}, f8e4m3fn},
    {30, "torch.float8_e5m2", {}, f8e5m2},
    {31, "torch.float8_e4m3fnuz", {}, f8e4m3fnuz},
    {32, "torch.float8_e5m2fnuz", {}, f8e5m2fnuz},
    {33, "torch.float8_e8m0fnu", {}, undefined},
    {34, "torch.uint32", {}, u32},
    {35, "torch.uint64", {}, u64},
}};

[[noreturn]] void unsupported(std::string_view name) {
  fail("the program uses the dtype " + in_quotes(name) + ", which is not supported; convert those tensors to another");
}

DType supported(const DTypeNames& names) {
  if (names.dtype == undefined) unsupported(names.name);
  return names.dtype;
}

/// The numbers start at 1.
std::string_view name_in(std::span<const std::string_view> names, std::int64_t number, const std::string& what) {
  if (number < 1 || number > std::ssize(names)) fail("the program uses the unknown " + what + std::to_string(number));
  return names[static_cast<std::size_t>(number - 1)];
}

}  // namespace

DType dtype_of_number(std::int64_t number) {
  for (const DTypeNames& names : dtypes) {
    if (names.number == number) return supported(names);
  }
  unsupported("number " + std::to_string(number));
}

DType dtype_of_global(std::string_view name) {
  for (const DTypeNames& names : dtypes) {
    if (!name.empty() && (names.name == name || names.storage == name)) return supported(names);
  }
  unsupported(name);
}

std::string_view layout_name(std::int64_t number) {
  static constexpr std::array<std::string_view, strided_layout> names{
      "sparse_coo", "sparse_csr", "sparse_csc", "sparse_bsr", "sparse_bsc", "_mkldnn", "strided"};
  return name_in(names, number, "layout ");
}

std::string_view memory_format_name(std::int64_t number) {
  static constexpr std::array<std::string_view, 4> names{"contiguous_format", "channels_last", "channels_last_3d",
                                                         "preserve_format"};
  return name_in(names, number, "memory format ");
}

}  // namespace opweave::pt2
