#pragma once

#include "ir/torch/program.hpp"

namespace opweave::impl {

/// The answer to OPW_ABOUT_USES for a list of source values: each node that depends on them, in the program's order, as
/// (operator, [all that it reads], [results]). The outputs of a block count as a node with an empty operator.
Datum dependents_of(const Program& program, const Datum& values, Arena& arena);

/// The node that computes a value, or null, and the value's place among its results, counted through their lists.
std::pair<const SourceNode*, std::size_t> producer_of(const Program& program, SourceId value);

}  // namespace opweave::impl
