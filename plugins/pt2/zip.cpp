#include "zip.hpp"

#include <zlib-ng.h>

#include "limits.hpp"

namespace opweave::pt2 {
namespace {

constexpr std::string_view local_header = "PK\3\4";
constexpr std::string_view directory_entry = "PK\1\2";
constexpr std::string_view end_record = "PK\5\6";
constexpr std::string_view end_record64 = "PK\6\6";
constexpr std::string_view end_locator64 = "PK\6\7";
constexpr std::uint64_t local_header_bytes = 30;
constexpr std::uint64_t end_record_bytes = 22;
constexpr std::uint64_t end_record64_bytes = 56;
constexpr std::uint64_t end_locator64_bytes = 20;
constexpr std::uint64_t longest_comment = 0xFFFF;
constexpr std::uint64_t see_zip64 = 0xFFFFFFFF;
constexpr std::uint16_t stored = 0;
constexpr std::uint16_t deflated = 8;
constexpr const char* directory_name = "the archive's directory";
/// The JSON parser reads a little past the end, and copies a text that has no room for that.
constexpr std::size_t spare_capacity = 64;

/// None unless the records lead to a directory that ends where they begin. That tells the archive's own records from
/// those of a nested archive, which are the last ones in a file that is cut off.
std::optional<Region> find_directory(const Region& bytes) {
  const std::uint64_t start =
      bytes.size() - std::min(bytes.size(), end_locator64_bytes + end_record_bytes + longest_comment);
  const std::string tail = bytes.text(start, bytes.size() - start);
  if (tail.size() < end_record_bytes) return std::nullopt;
  const std::size_t at = tail.rfind(end_record, tail.size() - end_record_bytes);
  if (at == std::string::npos) return std::nullopt;
  std::uint64_t end = start + at;
  std::string fields = tail.substr(at + 12, 8);
  if (at >= end_locator64_bytes && tail.compare(at - end_locator64_bytes, 4, end_locator64) == 0) {
    end = Cursor(std::string_view(tail).substr(at - 12), directory_name).number(8);
    if (end > bytes.size() || bytes.size() - end < end_record64_bytes || bytes.text(end, 4) != end_record64) {
      return std::nullopt;
    }
    fields = bytes.text(end + 40, 16);
  }
  Cursor cursor(fields, directory_name);
  const std::uint64_t size = cursor.number(fields.size() / 2);
  const std::uint64_t offset = cursor.number(fields.size() / 2);
  if (size > end || offset != end - size) return std::nullopt;
  return bytes.part(offset, size);
}

/// Sizes and offsets past 32 bits stand in an extra field.
void read_zip64_sizes(Cursor extras, Zip::Member& member) {
  while (extras.rest().size() >= 4) {
    const std::uint64_t id = extras.number(2);
    const std::uint64_t length = extras.number(2);
    Cursor field(extras.bytes(std::min<std::uint64_t>(length, extras.rest().size())), directory_name);
    for (std::uint64_t* number : {&member.size, &member.packed_size, &member.header_offset}) {
      if (id == 1 && *number == see_zip64) *number = field.number(8);
    }
  }
}

Zip::Member read_entry(Cursor& cursor) {
  if (cursor.bytes(4) != directory_entry) damaged(std::string(directory_name) + " is damaged");
  Zip::Member member;
  cursor.bytes(4);  // versions
  member.encrypted = (cursor.number(2) & 1U) != 0;
  member.method = static_cast<std::uint16_t>(cursor.number(2));
  cursor.bytes(4);  // time
  // PyTorch can be told to compute no CRC, and then writes 0.
  if (const auto crc = static_cast<std::uint32_t>(cursor.number(4))) member.crc32 = crc;
  member.packed_size = cursor.number(4);
  member.size = cursor.number(4);
  const std::uint64_t name_length = cursor.number(2);
  const std::uint64_t extras_length = cursor.number(2);
  const std::uint64_t comment_length = cursor.number(2);
  cursor.bytes(8);  // disk and attributes
  member.header_offset = cursor.number(4);
  member.name = cursor.bytes(name_length);
  std::ranges::replace(member.name, '\\', '/');
  read_zip64_sizes({cursor.bytes(extras_length), directory_name}, member);
  cursor.bytes(comment_length);
  return member;
}

/// What macOS adds to an archive.
bool is_litter(std::string_view name) {
  return name.starts_with("__MACOSX/") || name.substr(name.rfind('/') + 1).starts_with("._");
}

}  // namespace

std::optional<Zip> Zip::open(const Region& bytes) {
  Zip zip(bytes, std::make_shared<Inflater>(bytes.size()));
  return zip.read_directory() ? std::optional(std::move(zip)) : std::nullopt;
}

Zip Zip::nested(const Member& member) const {
  Zip zip(region(member), inflater_);
  if (!zip.read_directory()) damaged(in_quotes(member.name) + " in the archive is damaged");
  return zip;
}

bool Zip::read_directory() {
  const std::optional<Region> directory = find_directory(bytes_);
  if (!directory) return false;
  if (directory->size() > most_directory_bytes) over_limit(directory_name, most_directory_bytes / mebibyte, " MiB");
  const std::string entries = directory->text(0, directory->size());
  for (Cursor cursor(entries, directory_name); !cursor.rest().empty();) {
    const Member member = read_entry(cursor);
    if (!is_litter(member.name)) members_.insert_or_assign(member.name, member);
  }
  return true;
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

const Zip::Member* Zip::find(std::string_view name) const {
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

Region Zip::packed(const Member& member) const {
  if (member.encrypted) fail("the archive is encrypted; unpack it and zip it again without a password");
  if (member.method != stored && member.method != deflated) {
    fail("the archive is compressed by a method other than deflate; unpack it and zip it again");
  }
  const std::string header = bytes_.text(member.header_offset, local_header_bytes);
  if (!header.starts_with(local_header) || (member.method == stored && member.size != member.packed_size)) {
    damaged(in_quotes(member.name) + " in the archive is damaged");
  }
  Cursor lengths(std::string_view(header).substr(local_header_bytes - 4), "a member's header");
  const std::uint64_t after_name = member.header_offset + local_header_bytes + lengths.number(2);
  return bytes_.part(after_name + lengths.number(2), member.packed_size);
}

Region Zip::region(const Member& member) const {
  return member.method == stored ? packed(member) : inflater_->region(packed(member), member.size);
}

std::string Zip::read(std::string_view name, std::uint64_t limit) const {
  const Member* member = find(name);
  if (member == nullptr) damaged("the archive lacks " + in_quotes(name));
  if (member->size > limit) over_limit("the size of " + in_quotes(name), limit / mebibyte, " MiB");
  const Region bytes = packed(*member);
  std::string text;
  text.reserve(member->size + spare_capacity);
  if (member->method == stored) {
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

}  // namespace opweave::pt2
