// The one formatter for arguments.
#pragma once

#include <functional>
#include <string>

#include "ir/torch/program.hpp"

namespace opweave::impl {

enum class Extent : std::uint8_t { abridged, whole };

/// None, numbers, strings and nested containers, as Python writes them. `describe` spells the handles.
std::string format_datum(const Datum& datum, const std::function<std::string(const Datum&)>& describe,
                         Extent extent = Extent::abridged);

/// "f32[64, batch]", "SymInt(2*n)" and the like. What is unknown is "?".
std::string format_type(const RecordedType& type);

/// A call's arguments, "self=f32[2, 3], dim=1", from the program's recorded types.
std::string format_arguments(const Call& call, const Program& program);

}  // namespace opweave::impl
