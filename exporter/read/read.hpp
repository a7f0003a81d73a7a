// From a file to the PyTorch graph, through a reader plugin.
#pragma once

#include "core/plugins/registry.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

/// Offers the input to each reader until one takes it. Throws ExportError.
Program read_program(const Registry& registry, std::shared_ptr<const Input> input, const Config& config);

}  // namespace opweave::impl
