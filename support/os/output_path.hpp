// Where an output really goes, and what it may not replace.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace opweave::impl {

/// A file that the export reads or writes.
struct UsedFile {
  std::filesystem::path path;
  std::string role;  ///< such as "the config"
};

struct OutputPath {
  /// At the end of its links, even if nothing is there yet.
  std::filesystem::path file;
  /// A pipe, a device or a process's open file, which is written into and never replaced.
  bool stream = false;
};

/// Throws ExportError if nothing can be written at `path`, or if that would replace one of `others`.
OutputPath resolve_output(const std::filesystem::path& path, std::span<const UsedFile> others);

/// Absolute, and with every link followed, also one that leads to nothing.
std::filesystem::path real_path(const std::filesystem::path& path);
/// The first that is the file at `path`, under whatever name, or null.
const UsedFile* find_file(const std::filesystem::path& path, std::span<const UsedFile> files);
/// Whether anything has this name, if only a link that leads to nothing.
bool is_taken(const std::filesystem::path& path);

[[noreturn]] void cannot_write(const std::filesystem::path& path, std::string_view why);

}  // namespace opweave::impl
