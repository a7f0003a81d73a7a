// What the nodes of a PyTorch graph read and give.
#pragma once

#include "ir/torch/program.hpp"

namespace opweave::impl {

/// The source values among the node's results, through their lists.
std::vector<SourceId> results_of(const SourceNode& node);

/// Appends everything in `datum` that is no container. A block counts as all that it reads.
void add_leaves(const Program& program, const Datum& datum, std::vector<Datum>& leaves);

/// The answer to OPW_ABOUT_USES for a list of source values: each node that depends on them, in the program's order, as
/// (operator, [all that it reads], [results]). The outputs of a block count as a node with an empty operator.
Datum dependents_of(const Program& program, const Datum& values, Arena& arena);

/// The node that computes a value, or null, and the value's place among its results, counted through their lists.
std::pair<const SourceNode*, std::size_t> producer_of(const Program& program, SourceId value);

}  // namespace opweave::impl
