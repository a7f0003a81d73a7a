// Holding a profile against the packs, which it is read without.
#pragma once

#include "core/plugins/registry.hpp"
#include "ir/legality/profile.hpp"

namespace opweave::impl {

/// Throws ExportError for a denial of another domain's operator that can match nothing, and for a pack that was asked
/// for although the profile rules out all its operators.
void check_against_packs(const Profile& profile, const Registry& registry, const Config& config);

}  // namespace opweave::impl
