// The sizes at which a program may change its behaviour.
#pragma once

#include "ir/torch/program.hpp"

namespace opweave::impl {

/// Expressions in the inputs' sizes, each of which changes its sign at a range's end, at a guard or at a literal
/// bound such as a slice's. The more telling ones come first.
std::vector<Sym> bounds_of(const Program& program);

}  // namespace opweave::impl
