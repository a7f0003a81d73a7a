// What the C interface and the bridge of the C++ one share.
#pragma once

#include <opweave/detail/bridge.hpp>

#include "exporter/host/state.hpp"

struct opw_result {
  bool ok = false;
  std::string text;
  std::string json;
  std::vector<std::byte> model;

  // For the bridge
  opweave::detail::Encoder encoder;
  opw_value value{};
  std::variant<std::monostate, opweave::impl::FoundPlugins, opweave::impl::ExporterState> object;
};

namespace opweave::impl {

/// Both refer to the request. The first throws ExportError if it has no model.
Source source_of(opw_request& request);
Callbacks callbacks_of(const opw_request& request);

}  // namespace opweave::impl
