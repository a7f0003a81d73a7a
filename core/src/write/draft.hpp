// A file that is being written, and has no name yet.
#pragma once

#include <filesystem>

#include "weights/descriptor.hpp"
#include "write/content.hpp"

namespace opweave::core {

/// Where the file system allows, it is in no folder until it is published, so that even a kill leaves nothing.
/// Every function throws Stop.
class Draft {
 public:
  /// It is made in the folder of `destination`, and takes the permissions of the file that it will replace.
  explicit Draft(std::filesystem::path destination);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  void fill(const Content& content, std::function<void(std::uint64_t bytes)> progress = {});
  /// A hidden name, which lasts until it is published or destroyed.
  const std::filesystem::path& temporary_path();
  /// Lets the temporary name outlast this, while a published file refers to it.
  void keep_temporary() { keep_ = true; }
  void drop_temporary();
  /// Replaces the destination in one step.
  void publish();
  /// Lets the temporary name stay valid after `publish`, if the file system has hard links.
  void add_second_name();
  /// Writes its bytes, in order, to a pipe or a device.
  void pour_into(const std::filesystem::path& device) const;

 private:
  void write_at(std::uint64_t offset, std::span<const std::byte> bytes) const;

  std::filesystem::path destination_;
  std::filesystem::path temporary_;
  std::filesystem::path second_;
  Descriptor file_;
  bool keep_ = false;
};

[[noreturn]] void cannot_write(const std::filesystem::path& path, std::string_view why);

}  // namespace opweave::core
