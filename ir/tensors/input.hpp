// The file or memory that a model is read from.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>

namespace opweave::impl {

class Input {
 public:
  /// Throws ExportError if the file cannot be opened.
  static std::shared_ptr<const Input> open(const std::filesystem::path& path);
  /// The caller keeps `bytes` alive.
  static std::shared_ptr<const Input> view(std::span<const std::byte> bytes);

  Input() = default;
  Input(const Input&) = delete;
  Input& operator=(const Input&) = delete;
  virtual ~Input() = default;

  /// Empty for memory.
  [[nodiscard]] virtual const std::filesystem::path& path() const = 0;
  [[nodiscard]] virtual std::uint64_t size() const = 0;
  /// Throws ExportError if the bytes are not there. May be called from several threads.
  virtual void read(std::uint64_t offset, std::span<std::byte> out) const = 0;
};

}  // namespace opweave::impl
