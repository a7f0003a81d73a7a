// Working memory for copying weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace opweave::impl {

/// Bytes that are not cleared first, and start on a cache line.
class Scratch {
 public:
  /// Keeps its memory, but not its content.
  std::byte* reserve(std::int64_t bytes);

 private:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  std::unique_ptr<std::byte, Free> data_;
  std::int64_t capacity_ = 0;
};

}  // namespace opweave::impl
