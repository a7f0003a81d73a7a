// The bytes of a file before they exist: pieces of text, and tensors that are evaluated as they are written.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/tensors/tensor.hpp"
#include "support/os/temporary_file.hpp"

namespace opweave::impl {

class Content {
 public:
  struct Sink {
    std::function<void(std::uint64_t offset, std::span<const std::byte> bytes)> write;  ///< from several threads
    std::function<void(std::uint64_t bytes)> progress;                                  ///< from the caller's
  };

  void append(std::string_view text);
  void append(const TensorPtr& tensor);
  void append(const Content& more);
  /// Appends zeros up to a multiple of `alignment`.
  void align(std::uint64_t alignment);

  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// Writes every byte once, in no fixed order. Throws ExportError, possibly at the very end, if a weight is damaged.
  void write_to(const Sink& sink) const;
  void write_to(TemporaryFile& file, std::function<void(std::uint64_t bytes)> progress = {}) const;

  struct Piece {
    std::uint64_t offset;
    std::string text;
    TensorPtr tensor;  ///< instead of the text
  };

 private:
  std::vector<Piece> pieces_;
  std::uint64_t size_ = 0;
};

}  // namespace opweave::impl
