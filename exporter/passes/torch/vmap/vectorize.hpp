#pragma once

#include "core/plugins/registry.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

/// The work of `vectorize`, on a program without writes. False if it has no batch.
bool add_batch_axes(Program& program, const Registry& registry);

}  // namespace opweave::impl
