// The members of a zip archive, by name.
#pragma once

#include <map>

#include "directory.hpp"
#include "inflate.hpp"

namespace opweave::common {

class Zip {
 public:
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
  Zip(Directory directory, std::shared_ptr<Inflater> inflater);

  Directory directory_;
  std::shared_ptr<Inflater> inflater_;
  std::map<std::string, Member, std::less<>> members_;
  std::string folder_;
};

}  // namespace opweave::common
