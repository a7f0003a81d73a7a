#include "exporter/verify/npz.hpp"

#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <numeric>
#include <utility>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Bytes = std::string_view;

/// All arrays together, once inflated.
constexpr std::uint64_t most_bytes = std::uint64_t{1} << 33U;
/// Deflate cannot shrink anything further.
constexpr std::uint64_t best_compression = 1032;
constexpr std::size_t highest_rank = 64;

[[noreturn]] void reject_npz(const std::string& why) { throw ExportError(Diagnostic::verification_failed, why); }

Bytes part(Bytes bytes, std::uint64_t offset, std::uint64_t length) {
  if (offset > bytes.size() || length > bytes.size() - offset) reject_npz("it is cut off or damaged");
  return bytes.substr(offset, length);
}

/// A little-endian number of `width` bytes.
std::uint64_t number(Bytes bytes, std::uint64_t offset, std::size_t width) {
  std::uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, width).data(), width);
  return value;
}

// The zip container

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(Bytes file) {
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
  if (source == nullptr) throw std::bad_alloc();
  Archive archive(file.empty() ? nullptr : zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    reject_npz(file.starts_with("\x93NUMPY") ? "it is one array from numpy.save; use numpy.savez"
                                             : "it is not a whole .npz file from numpy.savez");
  }
  return archive;
}

std::string contents_of(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) reject_npz(cat("it cannot be unpacked: ", zip_strerror(archive)));
  // A byte to spare makes libzip reach the end, where it compares the checksum.
  std::string contents(member.size + 1, '\0');
  const zip_int64_t length = zip_fread(file.get(), contents.data(), contents.size());
  if (std::cmp_not_equal(length, member.size) || zip_fread(file.get(), &contents.back(), 1) != 0) {
    reject_npz("it is damaged: its length or its checksum is wrong");
  }
  contents.pop_back();
  return contents;
}

// One .npy array, whose header is a Python dict: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

/// What follows `key`, up to the end of the header.
Bytes value_of(Bytes header, std::string_view key) {
  const std::size_t colon = header.find(':', header.find(key));
  if (colon == Bytes::npos) reject_npz(cat("its header has no ", key));
  return trim(header.substr(colon + 1));
}

/// "<f4" is a byte order, a kind and a width in bytes. Text, objects, dates and records have no dtype here.
DType dtype_of(Bytes description) {
  const Bytes code = description.substr(std::min<std::size_t>(description.size(), 1));
  if (code == "b1") return boolean;
  for (const DType dtype : {f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, c64, c128}) {
    if (code == cat(name_of(dtype).front(), bytes_of(dtype))) return dtype;
  }
  return undefined;
}

Shape shape_of(Bytes text, std::size_t element_bytes, std::size_t data_bytes) {
  if (!text.starts_with('(')) reject_npz("its shape is not a tuple");
  Shape shape;
  std::uint64_t bytes = element_bytes;  // without the empty axes, so that no order of sizes can overflow
  for (const Bytes word : split(text.substr(1, text.find(')') - 1), ", ")) {
    std::int64_t& size = shape.emplace_back(-1);
    std::from_chars(word.data(), word.data() + word.size(), size);
    if (size < 0 || shape.size() > highest_rank || static_cast<std::uint64_t>(size) > most_bytes / bytes) {
      reject_npz("its shape is malformed or too large");
    }
    bytes *= std::max<std::uint64_t>(static_cast<std::uint64_t>(size), 1);
  }
  if ((std::ranges::count(shape, 0) > 0 ? 0 : bytes) != data_bytes) reject_npz("its shape does not fit its length");
  return shape;
}

TensorPtr parse_npy(Bytes file) {
  if (!file.starts_with("\x93NUMPY")) reject_npz("it is not a numpy array");
  const std::size_t width = number(file, 6, 1) == 1 ? 2 : 4;
  const Bytes header = part(file, 8 + width, number(file, 8, width));
  const Bytes data = file.substr(8 + width + header.size());
  const std::vector<Bytes> quoted = split(value_of(header, "descr"), "'\"");
  const Bytes description = quoted.empty() ? Bytes() : quoted.front();
  const DType dtype = dtype_of(description);
  if (dtype == undefined) return nullptr;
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
  const Archive archive = open_archive(bytes);
  Arrays arrays;
  std::uint64_t room = most_bytes;
  for (zip_uint64_t index = 0; std::cmp_less(index, zip_get_num_entries(archive.get(), 0)); ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, ZIP_FL_ENC_RAW, &member) != 0) reject_npz("its directory is damaged");
    const Bytes path = member.name;
    if (!path.ends_with(".npy") || path.starts_with("__MACOSX/")) continue;
    if (member.size > room) throw ExportError(Diagnostic::limit_exceeded, "its arrays hold more than 8 GiB");
    if (member.size / best_compression > std::min<std::uint64_t>(member.comp_size, bytes.size())) {
      reject_npz("it is cut off or damaged");
    }
    room -= member.size;
    const std::string name(path.substr(0, path.rfind('.')));
    try {
      arrays[name] = parse_npy(contents_of(archive.get(), member));
    } catch (const ExportError& stop) {
      throw ExportError(stop.id(), cat("array '", name, "': ", stop.what()));
    }
  }
  return arrays;
}

}  // namespace opweave::impl
