// A place in the user's model, as text.
#pragma once

#include <opweave/report.hpp>

#include "support/text.hpp"

namespace opweave::impl {

/// "model.py:12, in encoder.0, node add_1", from the parts that are there. Not escaped.
inline std::string describe(const Location& location) {
  std::vector<std::string> parts;
  if (!location.file.empty()) {
    parts.push_back(location.line > 0 ? cat(location.file, ':', location.line) : location.file);
  }
  if (!location.module_path.empty()) parts.push_back("in " + location.module_path);
  if (!location.node.empty()) parts.push_back("node " + location.node);
  return join(parts, ", ");
}

}  // namespace opweave::impl
