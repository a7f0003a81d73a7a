// A file that is being written, and has no name yet.
#pragma once

#include <filesystem>
#include <functional>

#include "support/os/descriptor.hpp"
#include "support/os/output_path.hpp"

namespace opweave::impl {

/// Where the file system allows, it is in no folder until it is published, so that even a kill leaves nothing.
/// Every function throws ExportError.
class TemporaryFile {
 public:
  /// It takes the permissions of the file that it will replace or, if there is none, those of `like`.
  explicit TemporaryFile(OutputPath destination, const std::filesystem::path& like = {});
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();

  /// Finds a full disk at once, and makes the writes cheaper, where the file system can.
  void reserve(std::uint64_t bytes);
  /// Several threads may call it.
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;
  /// Call it after the last write. A network file system reports its errors only then.
  void finish_writing();
  /// A hidden name, which lasts until it is published or destroyed.
  const std::filesystem::path& temporary_path();
  /// Lets the temporary name outlast this, while a published file refers to it.
  void keep_temporary(bool keep) { keep_ = keep; }
  void drop_temporary();
  /// Replaces the destination in one step, or writes into it if it is a stream.
  void publish();
  /// Lets the temporary name stay valid after `publish`, if the file system has hard links.
  void add_second_name();

 private:
  void pour() const;

  std::filesystem::path destination_;
  bool stream_;
  std::filesystem::path folder_;
  std::filesystem::path temporary_;
  std::filesystem::path second_;
  Descriptor file_;
  bool keep_ = false;
};

/// Holds on to the file at a path that is about to be replaced, under a hidden name.
class Backup {
 public:
  /// Throws ExportError.
  explicit Backup(std::filesystem::path path);
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;
  ~Backup();

  /// Makes the path what it was. If that fails, the hidden file stays.
  bool restore();

 private:
  std::filesystem::path path_;
  std::filesystem::path hidden_;  ///< empty if nothing was there
};

/// Runs `work` while no other export publishes a file in `folder`, and while this thread's signals wait.
void with_folder_locked(const std::filesystem::path& folder, const std::function<void()>& work);

/// Does nothing if that fails.
void remove_file(const std::filesystem::path& path);

/// Whether the file has a hidden name from one of these classes.
bool is_temporary(const std::filesystem::path& path);

}  // namespace opweave::impl
