// The one formatter for arguments.
#pragma once

#include <functional>
#include <string>

#include "source/program.hpp"

namespace opweave::core {

/// Tensors as `f32[64, 64, 2]`, symbolic sizes and scalars, None, numbers, strings and nested containers, with long
/// ones cut short. `describe` spells the handles.
std::string format_datum(const Datum& datum, const std::function<std::string(const Datum&)>& describe);

/// A call's arguments, "self=f32[2, 3], dim=1", from the program's recorded types.
std::string format_arguments(const Call& call, const Program& program);

}  // namespace opweave::core
