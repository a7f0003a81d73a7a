// Members that someone has compressed. PyTorch itself stores them as they are.
#pragma once

#include "region.hpp"

namespace opweave::common {

/// Hands `size` inflated bytes to `take`, piece by piece, or fails.
void inflate(const Region& deflated, std::uint64_t size, const std::function<void(std::string_view)>& take);

/// Gives random access to deflated members, which it unpacks into one nameless file when they are first read.
class Inflater {
 public:
  explicit Inflater(std::uint64_t archive_size);

  /// Fails if the members together inflate beyond the limit.
  Region region(Region deflated, std::uint64_t size);

 private:
  class ScratchFile;
  std::shared_ptr<ScratchFile> file_;
  std::uint64_t limit_;
  std::uint64_t used_ = 0;
};

}  // namespace opweave::common
