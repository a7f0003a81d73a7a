#include "zip.hpp"

#include <zlib-ng.h>

#include "limits.hpp"

namespace opweave::common {
namespace {

/// The JSON parser reads a little past the end, and copies a text that has no room for that.
constexpr std::size_t spare_capacity = 64;

/// What macOS adds to an archive.
bool is_litter(std::string_view name) {
  return name.starts_with("__MACOSX/") || name.substr(name.rfind('/') + 1).starts_with("._");
}

}  // namespace

Zip::Zip(Directory directory, std::shared_ptr<Inflater> inflater)
    : directory_(std::move(directory)), inflater_(std::move(inflater)) {
  for (const Member& member : directory_.members()) {
    if (!is_litter(member.name)) members_.insert_or_assign(member.name, member);
  }
}

std::optional<Zip> Zip::open(const Region& bytes) {
  std::optional<Directory> directory = Directory::open(bytes);
  if (!directory) return std::nullopt;
  return Zip(std::move(*directory), std::make_shared<Inflater>(bytes.size()));
}

Zip Zip::nested(const Member& member) const {
  std::optional<Directory> directory = Directory::open(region(member));
  if (!directory) damaged(in_quotes(member.name) + " in the archive is damaged");
  return {std::move(*directory), inflater_};
}

bool Zip::enter_folder_of(std::string_view marker) {
  std::optional<std::string_view> best;
  for (const auto& [name, member] : members_) {
    const std::string_view folder = std::string_view(name).substr(0, name.rfind('/') + 1);
    if (name.compare(folder.size(), std::string::npos, marker) != 0) continue;
    if (best && !best->starts_with(folder) && !folder.starts_with(*best)) {
      fail("the archive holds two models, in " + in_quotes(*best) + " and " + in_quotes(folder) +
           "; zip one of them alone");
    }
    if (!best || folder.size() < best->size()) best = folder;
  }
  if (best) folder_ = *best;
  return best.has_value();
}

const Member* Zip::find(std::string_view name) const {
  const auto found = members_.find(folder_ + std::string(name));
  return found != members_.end() ? &found->second : nullptr;
}

std::vector<std::string> Zip::list(std::string_view folder) const {
  const std::string prefix = folder_ + std::string(folder);
  std::vector<std::string> names;
  for (auto at = members_.upper_bound(prefix); at != members_.end() && at->first.starts_with(prefix); ++at) {
    names.push_back(at->first.substr(prefix.size()));
  }
  return names;
}

Region Zip::region(const Member& member) const {
  const Region bytes = directory_.packed(member);
  return member.is_stored() ? bytes : inflater_->region(bytes, member.size);
}

std::string Zip::read(std::string_view name, std::uint64_t limit) const {
  const Member* member = find(name);
  if (member == nullptr) damaged("the archive lacks " + in_quotes(name));
  if (member->size > limit) over_limit("the size of " + in_quotes(name), limit / mebibyte, " MiB");
  const Region bytes = directory_.packed(*member);
  std::string text;
  text.reserve(member->size + spare_capacity);
  if (member->is_stored()) {
    text.resize(member->size);
    bytes.read(0, std::as_writable_bytes(std::span(text)));
  } else {
    inflate(bytes, member->size, [&](std::string_view part) { text += part; });
  }
  const std::uint32_t crc = zng_crc32_z(0, reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
  if (member->crc32.value_or(crc) != crc)
    damaged(in_quotes(name) + " in the archive is damaged: its checksum is wrong");
  return text;
}

}  // namespace opweave::common
