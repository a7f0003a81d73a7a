#include "support/os/scratch.hpp"

#include <sys/mman.h>

#include <new>

namespace opweave::impl {

std::byte* Scratch::reserve(std::int64_t bytes) {
  if (bytes <= capacity_) return data_.get();
  // A transposition touches a new small page with every few bytes that it writes.
  constexpr std::int64_t huge_page = 2 << 20;
  const std::int64_t alignment = bytes >= huge_page ? huge_page : 64;
  const std::int64_t capacity = (bytes + alignment - 1) / alignment * alignment;
  capacity_ = 0;
  data_.reset();
  data_.reset(static_cast<std::byte*>(
      std::aligned_alloc(static_cast<std::size_t>(alignment), static_cast<std::size_t>(capacity))));
  if (!data_) throw std::bad_alloc();
  capacity_ = capacity;
#ifdef MADV_HUGEPAGE
  if (alignment == huge_page) ::madvise(data_.get(), static_cast<std::size_t>(capacity), MADV_HUGEPAGE);
#endif
  return data_.get();
}

}  // namespace opweave::impl
