// The one function between the stub and the library that links libtorch.
#pragma once

#include <opweave/abi.h>

/// Builds the source program. If it fails, it has told the host why. A `trusted` file may run code as it loads.
extern "C" OPW_EXPORT opw_status opweave_read_torchscript(const opw_api* api, opw_context* handle, bool trusted);
