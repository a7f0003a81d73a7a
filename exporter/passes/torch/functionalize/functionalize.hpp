// The pass "functionalize", for a pass that needs a functional copy of the program.
#pragma once

#include "core/plugins/registry.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

class Inference;

/// `inference` is null for a program that records its types. Throws ExportError.
void remove_writes(Program& program, const Registry& registry, std::vector<Problem>& problems,
                   Inference* inference = nullptr);

}  // namespace opweave::impl
