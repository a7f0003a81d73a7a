// One export, from reading to the report.
#pragma once

#include "exporter/host/state.hpp"

namespace opweave::impl {

Report run_export(const ExporterState& exporter, const Source& model, const Destination& output,
                  const Callbacks& callbacks);
/// As Exporter::explain.
Report explain(const ExporterState& exporter, const Source& model, const Callbacks& callbacks = {});

}  // namespace opweave::impl
