// Whether a PyTorch graph is well formed.
#pragma once

#include "ir/torch/program.hpp"

namespace opweave::impl {

inline constexpr std::size_t deepest_block = 64;

/// Checks that each value is defined once and before its uses, so that no pass has to. Throws PluginError.
void verify_graph(const Program& program);

}  // namespace opweave::impl
