// Runs an exported model through a verifier plugin, and compares what it computes with what PyTorch did.
#pragma once

#include <functional>
#include <memory>
#include <opweave/config.hpp>
#include <opweave/report.hpp>

#include "core/plugins/plugin.hpp"
#include "exporter/write/writer.hpp"
#include "ir/torch/program.hpp"

namespace opweave::impl {

/// Converts the program once more, with further names in Config::expose. The file is never committed. Throws
/// ExportError.
using Reexport = std::function<std::shared_ptr<PendingFile>(const std::vector<std::string>& expose)>;

inline bool wants_verification(const Config& config) { return config.verify || !config.verify_data.empty(); }

/// Adds the comparisons and the problems to `report`, whose inputs and outputs are filled in. Throws ExportError.
/// `verifier` is an OPW_ENTRY_VERIFIER, or null if no plugin has one.
void verify(const Config& config, const Entry* verifier, const Program& program, PendingFile& file,
            const Reexport& reexport, Report& report, const Model* model, const std::function<void()>& checkpoint);

}  // namespace opweave::impl
