// The reports that an export writes beside its model.
#pragma once

#include <filesystem>
#include <opweave/config.hpp>
#include <opweave/report.hpp>

#include "support/os/output_path.hpp"

namespace opweave::impl {

/// SARIF 2.1.0.
std::string to_sarif(const Report& report, bool with_dispatches);
/// One page that needs no other file.
std::string to_html(const Report& report);

/// Whether to fill Report::dispatches. The HTML page draws its module tree from them.
bool wants_dispatches(const Config& config);

/// Writes each of Config::reports, and adds a problem for any that cannot be written or would replace one of
/// `others`. Call it before the model is committed, so that such a failure leaves no model, and again if the commit
/// fails.
void write_reports(const Config& config, const std::vector<UsedFile>& others, Report& report);

}  // namespace opweave::impl
