// The rules of a config file, as a pack.
#pragma once

#include "core/plugins/registry.hpp"

namespace opweave::impl {

/// The name of the pack that holds them.
inline constexpr std::string_view config_pack = "config";

/// `yaml` is the list under the key `rules`. A rule that does not say from which opset it holds is for `opset`.
/// `found` supplies the schemas of the operators that other packs declare. Throws ExportError.
std::shared_ptr<const Plugin> config_rules(const std::string& yaml, const Plugins& found, int opset);

}  // namespace opweave::impl
