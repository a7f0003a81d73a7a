// The syntax of an input's sizes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opweave::impl {

/// "batch,3,224", perhaps in brackets or quotes, as numbers and names. No sizes at all make a scalar.
/// Throws ConfigError.
std::vector<std::string> parse_sizes(std::string_view text, std::string_view input);

}  // namespace opweave::impl
