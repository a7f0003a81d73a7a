// What a pack's author would want to know before shipping it.
#pragma once

#include "core/plugins/registry.hpp"

namespace opweave::impl {

/// The faults of the pack at `path`, composed with the others that were `found`.
std::vector<Problem> check_pack(const std::filesystem::path& path, Plugins found);

}  // namespace opweave::impl
