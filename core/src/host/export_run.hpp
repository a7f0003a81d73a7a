// One export, from reading to the report.
#pragma once

#include "host/state.hpp"

namespace opweave::core {

Report export_file(const Exporter::State& exporter, const std::filesystem::path& model,
                   const std::filesystem::path& output, const Callbacks& callbacks);

}  // namespace opweave::core
