// What a program assumes about its inputs' sizes.
#pragma once

#include "source/program.hpp"

namespace opweave::core {

/// Whether a statement in Python, such as `(x.shape[0] % 2) == 0`, holds for the inputs' settled types. None if that
/// depends on the run, or it uses more of Python than integer arithmetic, comparisons, min, max, and, or and not.
std::optional<bool> holds(std::string_view assumption, const Program& program);

}  // namespace opweave::core
