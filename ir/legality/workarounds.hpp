// The faults of runtimes that a profile can ask the export to work around.
#pragma once

#include <array>
#include <string_view>

namespace opweave::impl {

inline constexpr auto workaround_names =
    std::to_array<std::string_view>({"empty-recurrent", "int8-overflow", "integer-square", "max-pool-nan",
                                     "norm-variance", "sigmoid-tail", "unsound-fusions"});

}  // namespace opweave::impl
