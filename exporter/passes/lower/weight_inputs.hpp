// Lowering for `initializers_as_inputs` and `export_params`.
#pragma once

#include "exporter/passes/lower/lower.hpp"

namespace opweave::impl {

/// As `lower`, with the weights as inputs if the config asks for that. No rule then sees their values, so a run may
/// give others. A weight stays a constant where a rule needs one.
std::unique_ptr<Lowered> lower_with_weight_inputs(const Program& program, const Registry& registry,
                                                  const Target& target, const Config& config, LowerOptions options);

}  // namespace opweave::impl
