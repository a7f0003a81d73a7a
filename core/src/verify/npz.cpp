#include "verify/npz.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

using Bytes = std::string_view;

/// All arrays together, once inflated.
constexpr std::uint64_t most_bytes = std::uint64_t{1} << 33U;
/// Deflate cannot shrink anything further.
constexpr std::uint64_t best_compression = 1032;
constexpr std::size_t highest_rank = 64;

[[noreturn]] void reject(const std::string& why) { throw Stop(Diagnostic::verification_failed, why); }

Bytes part(Bytes bytes, std::uint64_t offset, std::uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) reject("it is cut off or damaged");
  return bytes.substr(offset, length);
}

/// A little-endian number of `width` bytes.
std::uint64_t number(Bytes bytes, std::uint64_t offset, std::size_t width) {
  std::uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, width).data(), width);
  return value;
}

// The zip container

struct Member {
  Bytes name;
  std::uint64_t method;
  std::uint64_t crc;
  std::uint64_t size;
  std::uint64_t stored_size;
  std::uint64_t header_offset;
};

Bytes central_directory(Bytes file) {
  const std::size_t end = file.rfind("PK\5\6");
  if (end == Bytes::npos) {
    reject(file.starts_with("\x93NUMPY") ? "it is one array from numpy.save; use numpy.savez"
                                         : "it is not a whole .npz file from numpy.savez");
  }
  constexpr std::size_t locator_size = 20;
  if (end < locator_size || !file.substr(end - locator_size).starts_with("PK\6\7")) {
    return part(file, number(file, end + 16, 4), number(file, end + 12, 4));
  }
  const Bytes record = part(file, number(file, end - locator_size + 8, 8), 56);
  return part(file, number(record, 48, 8), number(record, 40, 8));
}

/// Fields that do not fit in 32 bits stand, in this order, in the extra field with id 1.
void widen(Member& member, Bytes extra) {
  while (extra.size() >= 4 && number(extra, 0, 2) != 1)
    extra.remove_prefix(part(extra, 0, 4 + number(extra, 2, 2)).size());
  std::size_t offset = 4;
  for (std::uint64_t* field : {&member.size, &member.stored_size, &member.header_offset}) {
    if (*field != 0xFFFFFFFF) continue;
    *field = number(extra, offset, 8);
    offset += 8;
  }
}

Member take_member(Bytes& directory) {
  if (!directory.starts_with("PK\1\2")) reject("its directory is damaged");
  constexpr std::size_t fixed_size = 46;
  Member member{.name = part(directory, fixed_size, number(directory, 28, 2)),
                .method = number(directory, 10, 2),
                .crc = number(directory, 16, 4),
                .size = number(directory, 24, 4),
                .stored_size = number(directory, 20, 4),
                .header_offset = number(directory, 42, 4)};
  const Bytes extra = part(directory, fixed_size + member.name.size(), number(directory, 30, 2));
  widen(member, extra);
  const std::uint64_t length = fixed_size + member.name.size() + extra.size() + number(directory, 32, 2);
  directory.remove_prefix(part(directory, 0, length).size());
  return member;
}

std::string contents_of(const Member& member, Bytes file) {
  const Bytes header = part(file, member.header_offset, 30);
  const std::uint64_t start = member.header_offset + header.size() + number(header, 26, 2) + number(header, 28, 2);
  const Bytes stored = part(file, start, member.stored_size);
  std::string contents;
  if (member.method == 0) {
    contents = stored;
  } else if (member.method == 8 && member.size / best_compression <= stored.size()) {
    contents.resize(member.size);
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> inflater(
        libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!inflater) throw std::bad_alloc();
    if (libdeflate_deflate_decompress(inflater.get(), stored.data(), stored.size(), contents.data(), contents.size(),
                                      nullptr) != LIBDEFLATE_SUCCESS) {
      reject("it cannot be inflated");
    }
  } else {
    reject("it is compressed in a way that numpy does not write");
  }
  if (contents.size() != member.size || libdeflate_crc32(0, contents.data(), contents.size()) != member.crc) {
    reject("its checksum is wrong");
  }
  return contents;
}

// One .npy array, whose header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

/// What follows `key`, up to the end of the header.
Bytes value_of(Bytes header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == Bytes::npos) reject(cat("its header has no ", key));
  return trim(header.substr(colon + 1));
}

/// "<f4" is a byte order, a kind and a width in bytes.
DType dtype_of(Bytes description) {
  const Bytes code = description.substr(std::min<std::size_t>(description.size(), 1));
  if (code == "b1") return boolean;
  for (const DType dtype : {f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, c64, c128}) {
    if (code == cat(name_of(dtype).front(), bytes_of(dtype))) return dtype;
  }
  reject(cat("its dtype '", description.substr(0, 20), "' is not a number's"));
}

Shape shape_of(Bytes text, std::size_t element_bytes, std::size_t data_bytes) {
  if (!text.starts_with('(')) reject("its shape is not a tuple");
  Shape shape;
  std::uint64_t bytes = element_bytes;  // without the empty axes, so that no order of sizes can overflow
  for (const Bytes word : split(text.substr(1, text.find(')') - 1), ", ")) {
    std::int64_t& size = shape.emplace_back(-1);
    std::from_chars(word.data(), word.data() + word.size(), size);
    if (size < 0 || shape.size() > highest_rank || static_cast<std::uint64_t>(size) > most_bytes / bytes) {
      reject("its shape is malformed or too large");
    }
    bytes *= std::max<std::uint64_t>(static_cast<std::uint64_t>(size), 1);
  }
  if ((std::ranges::count(shape, 0) > 0 ? 0 : bytes) != data_bytes) reject("its shape does not fit its length");
  return shape;
}

TensorPtr parse_npy(Bytes file) {
  if (!file.starts_with("\x93NUMPY")) reject("it is not a numpy array");
  const std::size_t width = number(file, 6, 1) == 1 ? 2 : 4;
  const Bytes header = part(file, 8 + width, number(file, 8, width));
  const Bytes data = file.substr(8 + width + header.size());
  const std::vector<Bytes> quoted = split(value_of(header, "descr"), "'\"");
  const Bytes description = quoted.empty() ? Bytes() : quoted.front();
  const DType dtype = dtype_of(description);
  Shape shape = shape_of(value_of(header, "shape"), static_cast<std::size_t>(bytes_of(dtype)), data.size());

  const auto raw = std::as_bytes(std::span(data));
  std::vector<std::byte> bytes(raw.begin(), raw.end());
  const int part_bytes = bytes_of(real_of(dtype));
  if (description.starts_with('>')) {
    for (auto at = bytes.begin(); at != bytes.end(); at += part_bytes) std::reverse(at, at + part_bytes);
  }
  const bool fortran = value_of(header, "fortran_order").starts_with("True");
  const auto rank = std::ssize(shape);
  if (fortran) std::ranges::reverse(shape);
  if (is_complex(dtype)) shape.push_back(2);
  TensorPtr tensor = tensor_of_bytes(real_of(dtype), shape, std::move(bytes));
  if (!fortran) return tensor;
  Shape order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::reverse(order.begin(), order.begin() + rank);
  return permuted(tensor, order);
}

}  // namespace

Arrays read_npz(std::span<const std::byte> file) {
  const Bytes bytes(reinterpret_cast<const char*>(file.data()), file.size());
  Arrays arrays;
  std::uint64_t room = most_bytes;
  for (Bytes directory = central_directory(bytes); !directory.empty();) {
    const Member member = take_member(directory);
    if (!member.name.ends_with(".npy") || member.name.starts_with("__MACOSX/")) continue;
    if (member.size > room) throw Stop(Diagnostic::limit_exceeded, "its arrays hold more than 8 GiB");
    room -= member.size;
    const std::string name(member.name.substr(0, member.name.rfind('.')));
    try {
      arrays[name] = parse_npy(contents_of(member, bytes));
    } catch (const Stop& stop) {
      throw Stop(stop.id(), cat("array '", name, "': ", stop.what()));
    }
  }
  return arrays;
}

}  // namespace opweave::core
