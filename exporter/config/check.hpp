// What is wrong with a config as a whole, however it was filled in.
#pragma once

#include <opweave/config.hpp>
#include <opweave/report.hpp>

namespace opweave::impl {

/// Throws ExportError for text that would go into the model and is not UTF-8, since runtimes could not read it.
void require_utf8(const Config& config);
/// Switches the quantizer's pack on in the mode of `quantize`, if there is one. Throws ExportError.
void apply_quantize(Config& config, bool verifies);
/// A warning for each option that has no effect without another.
std::vector<Problem> idle_options(const Config& config, bool verifies);

}  // namespace opweave::impl
