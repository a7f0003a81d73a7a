// One export, from reading to the report.
#pragma once

#include "host/state.hpp"

namespace opweave::core {

Report run_export(const Exporter::State& exporter, const Source& model, const Destination& output,
                  const Callbacks& callbacks);

}  // namespace opweave::core
