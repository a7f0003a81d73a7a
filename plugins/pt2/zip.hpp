// Zip archives. Weights are copied straight out of the file, which needs the offsets that libraries hide.
#pragma once

#include <map>

#include "inflate.hpp"

namespace opweave::pt2 {

class Zip {
 public:
  struct Member {
    std::string name;
    std::uint64_t header_offset;
    std::uint64_t packed_size;
    std::uint64_t size;
    std::optional<std::uint32_t> crc32;
    std::uint16_t method;
    bool encrypted;
  };

  /// None if it is no zip archive, or has lost its end.
  static std::optional<Zip> open(const Region& bytes);

  /// Makes names relative to the outermost folder that holds `marker`. False if none does.
  bool enter_folder_of(std::string_view marker);
  /// Null if it is missing.
  [[nodiscard]] const Member* find(std::string_view name) const;
  /// The names, without `folder`, of the members in it or below.
  [[nodiscard]] std::vector<std::string> list(std::string_view folder) const;

  /// Its CRC is left to the caller.
  [[nodiscard]] Region region(const Member& member) const;
  /// All of a member, checked. Fails if it is missing or longer than `limit`.
  [[nodiscard]] std::string read(std::string_view name, std::uint64_t limit) const;
  /// A member that is an archive itself.
  [[nodiscard]] Zip nested(const Member& member) const;

 private:
  Zip(Region bytes, std::shared_ptr<Inflater> inflater) : bytes_(std::move(bytes)), inflater_(std::move(inflater)) {}
  bool read_directory();
  [[nodiscard]] Region packed(const Member& member) const;

  Region bytes_;
  std::shared_ptr<Inflater> inflater_;
  std::map<std::string, Member, std::less<>> members_;
  std::string folder_;
};

}  // namespace opweave::pt2
