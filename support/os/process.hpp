// Handing over to another program.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace opweave::impl {

/// Runs `words[0]`, found on the PATH, in place of this process, with these variables set. Returns errno if it cannot.
int replace_process(const std::vector<std::string>& words, const std::map<std::string, std::string>& variables);

}  // namespace opweave::impl
