// The external data files that an existing ONNX file refers to.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace opweave::impl {

/// As the model names them. None if the file cannot be read or is no model. The weights themselves are not read.
std::optional<std::set<std::string>> data_locations(const std::filesystem::path& file);

}  // namespace opweave::impl
