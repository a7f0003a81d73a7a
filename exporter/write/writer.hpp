// Streams a model out.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "exporter/write/data_files.hpp"
#include "ir/onnx/graph.hpp"

namespace opweave::impl {

struct WriteOptions {
  /// The weights then go to "NAME.data" beside the model NAME, as they do anyway past 2 GiB.
  bool external_data = false;
  /// The export's other files. An output that would replace one is refused.
  std::vector<UsedFile> others;
  /// Gets the bytes written and their total, on the caller's thread. It may throw ExportError to cancel.
  std::function<void(std::uint64_t done, std::uint64_t total)> progress;
  std::string data_suffix = ".data";  ///< or "_data"
};

/// A model that is written, but not yet under its name. Unless it is committed, nothing is left of it.
/// The Model must outlive it.
class PendingFile {
 public:
  PendingFile() = default;
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  virtual ~PendingFile() = default;

  /// A path at which a runtime can load it meanwhile.
  virtual std::filesystem::path loadable_path() = 0;
  /// Of the model and its data file together.
  [[nodiscard]] virtual std::uint64_t bytes() const = 0;
  /// Its data file, if it has one.
  [[nodiscard]] virtual const DataPath* data() const { return nullptr; }
  /// If it throws, the files are as they were.
  virtual void commit() = 0;
};

/// Both order and name the nodes, so that the order of emission does not show, and throw ExportError.
std::unique_ptr<PendingFile> write_file(const Model& model, const std::filesystem::path& path,
                                        const WriteOptions& options);
std::vector<std::byte> write_bytes(const Model& model, const WriteOptions& options);

}  // namespace opweave::impl
