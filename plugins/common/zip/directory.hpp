// A zip archive's table of contents, as libzip reads it. The members' bytes do not pass through libzip, so that weights
// can be copied straight out of the file.
#pragma once

#include "region.hpp"

namespace opweave::common {

struct Member {
  std::string name;
  std::uint64_t index;
  std::uint64_t packed_size;
  std::uint64_t size;
  std::optional<std::uint32_t> crc32;
  std::uint16_t method;
  bool encrypted;

  [[nodiscard]] bool is_stored() const;
};

class Directory {
 public:
  /// None if it is no zip archive, or has lost its end.
  static std::optional<Directory> open(const Region& bytes);

  [[nodiscard]] std::vector<Member> members() const;
  /// A member's bytes as they stand in the archive: stored, or else deflated.
  [[nodiscard]] Region packed(const Member& member) const;

 private:
  class Source;
  explicit Directory(std::shared_ptr<Source> source) : source_(std::move(source)) {}

  std::shared_ptr<Source> source_;
};

}  // namespace opweave::common
