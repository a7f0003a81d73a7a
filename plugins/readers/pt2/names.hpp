// What the user calls a program's inputs and outputs. The graph has them flattened and in lower case.
#pragma once

#include "json.hpp"

namespace opweave::pt2 {

// Each gives `count` names, one for every leaf of the Python values. A name that cannot be told is empty.

/// As `forward` spells them; the parts of a nested one are joined by '_'.
std::vector<std::string> input_names(const Json& module, std::size_t count);
/// By their keys or fields.
std::vector<std::string> output_names(const Json& module, std::size_t count);

}  // namespace opweave::pt2
