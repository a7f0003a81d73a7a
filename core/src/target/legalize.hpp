// What a profile asks of a finished model, beyond the nodes that rules may emit.
#pragma once

#include <opweave/report.hpp>

#include "target/target.hpp"

namespace opweave::core {

/// Rewrites the nodes that were made without the builder and that the profile denies, and takes the dtypes that are
/// only for the interface out of the model's inside. The legality check refuses whatever is left.
void legalize(Model& model, const Target& target);

/// A warning if the model may compute integers that are too large for the profile's `integer_bits`.
std::optional<Problem> check_integer_range(const Model& model, const Profile& profile);

}  // namespace opweave::core
