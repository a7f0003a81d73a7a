// Runs an unfinished model on the user's calibration data.
#pragma once

#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

/// Empty if the config has no such data. Both arguments must outlive it.
Calibrate calibration(const Config& config, const Registry& registry);

}  // namespace opweave::impl
