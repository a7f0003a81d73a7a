#include "weights/storage.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <array>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

/// Shorter reads are not worth remembering.
constexpr std::size_t shortest_piece = 16 << 10;
constexpr std::uint64_t check_buffer_bytes = 256 << 10;

/// The product of two polynomials modulo CRC-32's, with x^0 in the highest bit.
constexpr std::uint32_t multiply(std::uint32_t a, std::uint32_t b) {
  std::uint32_t product = 0;
  for (; a != 0; a <<= 1U) {
    if ((a >> 31U) != 0) product ^= b;
    b = (b >> 1U) ^ ((b & 1U) != 0 ? 0xEDB88320U : 0U);
  }
  return product;
}

/// The CRC of two pieces in a row: the first one's times x^(8 * the second one's length), plus the second one's.
std::uint32_t join_crcs(std::uint32_t first, std::uint32_t second, std::uint64_t second_length) {
  static constexpr auto powers = [] {
    std::array<std::uint32_t, 64> table{1U << 23U};
    for (std::size_t i = 1; i < table.size(); ++i) table[i] = multiply(table[i - 1], table[i - 1]);
    return table;
  }();
  for (std::size_t i = 0; second_length != 0; ++i, second_length >>= 1U) {
    if ((second_length & 1U) != 0) first = multiply(first, powers[i]);
  }
  return first ^ second;
}

void release_nothing(void* /*data*/) {}

}  // namespace

Storage::Storage(std::shared_ptr<const Input> input, const opw_storage& description)
    : data_(description.data, description.release != nullptr ? description.release : release_nothing),
      input_(std::move(input)),
      name_(description.name != nullptr ? description.name : ""),
      offset_(description.offset),
      length_(description.length),
      callback_(description.read),
      expected_crc_(description.crc32),
      verified_(description.has_crc32 == 0) {
  if (callback_ == nullptr && (!input_ || offset_ > input_->size() || length_ > input_->size() - offset_)) {
    throw Stop(Diagnostic::unreadable_model,
               cat("the data of '", name_, "' lies past the end of the file; download or save the model again"));
  }
}

void Storage::read(std::uint64_t offset, std::span<std::byte> out) const {
  if (out.empty()) return;
  const bool whole = out.size() == length_;
  const bool deferred = deferred_;
  fetch(offset, out);
  if (verified_) return;
  if (whole || out.size() >= shortest_piece) record(offset, out);
  if (!deferred) verify();
}

void Storage::verify() const {
  const std::scoped_lock lock(mutex_);
  deferred_ = false;
  if (verified_) return;
  std::uint32_t crc = 0;
  std::uint64_t position = 0;
  for (const auto& [start, piece] : pieces_) {
    if (start < position) continue;
    crc = join_crcs(extend_crc(crc, position, start), piece.crc, piece.end - start);
    position = piece.end;
  }
  pieces_.clear();
  if (extend_crc(crc, position, length_) != expected_crc_) {
    throw Stop(Diagnostic::unreadable_model,
               cat("the data of '", name_, "' is damaged: its checksum is wrong; download or save the model again"));
  }
  verified_ = true;
}

void Storage::fetch(std::uint64_t offset, std::span<std::byte> out) const {
  if (callback_ == nullptr) {
    input_->read(offset_ + offset, out);
  } else if (const char* problem = callback_(data_.get(), offset, out.data(), out.size())) {
    throw Stop(Diagnostic::unreadable_model, cat("cannot read the data of '", name_, "': ", problem));
  }
}

void Storage::record(std::uint64_t offset, std::span<const std::byte> bytes) const {
  if (const std::scoped_lock lock(mutex_); pieces_.contains(offset)) return;
  const Piece piece{offset + bytes.size(), libdeflate_crc32(0, bytes.data(), bytes.size())};
  const std::scoped_lock lock(mutex_);
  pieces_.emplace(offset, piece);
}

std::uint32_t Storage::extend_crc(std::uint32_t crc, std::uint64_t begin, std::uint64_t end) const {
  std::vector<std::byte> buffer(std::min(end - begin, check_buffer_bytes));
  while (begin < end) {
    const auto part = std::span(buffer).first(std::min(end - begin, check_buffer_bytes));
    fetch(begin, part);
    crc = libdeflate_crc32(crc, part.data(), part.size());
    begin += part.size();
  }
  return crc;
}

StoragePtr make_storage(std::shared_ptr<const Input> input, const opw_storage& description) {
  return std::make_shared<Storage>(std::move(input), description);
}

}  // namespace opweave::core
