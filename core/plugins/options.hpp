// The options that packs declare.
#pragma once

#include <map>

#include "core/plugins/plugin.hpp"

namespace opweave::impl {

/// `text` as a value of an OPW_ENTRY_OPTION's type. Throws ExportError.
Datum parse_option(const Entry& option, std::string_view text, Arena& arena);
/// The value of one of a plugin's options, where `given` has those of all packs as "PACK.NAME". Throws PluginError if
/// it has no such option.
Datum option_of(const Plugin& plugin, std::string_view name, const std::map<std::string, std::string>& given,
                Arena& arena);
/// Throws ExportError for a key that no pack has, and for a value of the wrong type.
void check_pack_options(const std::map<std::string, std::string>& given,
                        const std::vector<std::shared_ptr<const Plugin>>& plugins);

}  // namespace opweave::impl
