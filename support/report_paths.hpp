// A report that can be passed on without showing the folders of its author's machine.
#pragma once

#include <opweave/config.hpp>
#include <opweave/report.hpp>

namespace opweave::impl {

/// Unless the config asks for them, each absolute path becomes one from the current folder or from Python's packages,
/// or else the file's name alone.
Report without_absolute_paths(Report report, const Config& config);

}  // namespace opweave::impl
