// Which external data files belong to which models of a folder.
#pragma once

#include <vector>

#include "support/os/output_path.hpp"

namespace opweave::impl {

/// Where the weights of a model go.
struct DataPath {
  std::string location;        ///< as the model names it
  std::filesystem::path file;  ///< its real path
  /// A link to make, so that the model also loads by way of a link to it from another folder. May be empty.
  std::filesystem::path link;
  /// If it is not empty, why the file does not have its usual name.
  std::string why_renamed;
};

/// "NAME.data" beside the file that `output` leads to; or, if another model needs that, "NAME.2.data" and so on.
/// Throws ExportError.
DataPath choose_data_path(const std::filesystem::path& output, std::span<const UsedFile> others,
                          std::string_view suffix);

/// The data files that an export gave to the model at `output`, with the links to them, if nothing else needs them.
std::vector<std::filesystem::path> own_data_files(const std::filesystem::path& output,
                                                  std::span<const UsedFile> others);

/// Throws ExportError if a model beside `file` keeps its weights in it.
void refuse_data_file(const std::filesystem::path& file);

}  // namespace opweave::impl
