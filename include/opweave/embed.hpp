// Rules and programs in a host's own code.
#pragma once

#include <opweave/opweave.hpp>
#include <opweave/reader.hpp>
#include <stdexcept>

namespace opweave {

/// For Exporter::add. `fill(Pack&)` does what the body of OPWEAVE_PACK does.
template <class Fill>
HostPack make_pack(std::string name, Fill fill) {
  return {std::move(name), [fill](const opw_api* api, opw_pack* handle) -> const char* {
            Pack pack(*api, handle);
            try {
              fill(pack);
            } catch (const Failed& failed) {
              throw std::runtime_error(failed.reason);
            }
            return nullptr;
          }};
}

/// For Exporter::run. `build(Reader&)` adds the program's inputs, weights, nodes and outputs. It may be called twice.
template <class Build>
HostPack built_by(Build build) {
  return make_pack("host", [build](Pack& pack) {
    add_reader(pack, "host", [build](Reader& reader, const ReadRequest&) { build(reader); });
  });
}

}  // namespace opweave
