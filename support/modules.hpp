// Module paths, such as "layer3.0.conv1".
#pragma once

#include <set>
#include <string>
#include <string_view>

namespace opweave::impl {

/// Whether `path` is `module` or lies inside it.
inline bool is_within(std::string_view path, std::string_view module) {
  return !module.empty() && path.starts_with(module) && (path.size() == module.size() || path[module.size()] == '.');
}

/// Adds `path` and the modules around it.
inline void add_modules(std::set<std::string>& names, std::string_view path) {
  while (!path.empty() && names.emplace(path).second) {
    const std::size_t dot = path.rfind('.');
    path = path.substr(0, dot == std::string_view::npos ? 0 : dot);
  }
}

}  // namespace opweave::impl
