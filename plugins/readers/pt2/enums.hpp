// The numbers and names by which an archive calls dtypes, layouts and memory formats. Each fails on an unknown one.
#pragma once

#include <opweave/dtype.hpp>
#include <string_view>

namespace opweave::pt2 {

inline constexpr std::int64_t strided_layout = 7;

DType dtype_of_number(std::int64_t number);
/// From "torch.float32" or "torch.FloatStorage".
DType dtype_of_global(std::string_view name);
std::string_view layout_name(std::int64_t number);
std::string_view memory_format_name(std::int64_t number);

}  // namespace opweave::pt2
