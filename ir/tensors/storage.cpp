#include "ir/tensors/storage.hpp"

#include <zlib-ng.h>

#include <algorithm>

#include "support/cancellation.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Shorter reads are not worth remembering.
constexpr std::size_t shortest_piece = 16 << 10;
constexpr std::uint64_t check_buffer_bytes = 256 << 10;

std::uint32_t crc_with(std::uint32_t crc, std::span<const std::byte> bytes) {
  return zng_crc32_z(crc, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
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
    throw ExportError(Diagnostic::unreadable_model,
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
    crc = zng_crc32_combine(extend_crc(crc, position, start), piece.crc, static_cast<z_off64_t>(piece.end - start));
    position = piece.end;
  }
  pieces_.clear();
  if (extend_crc(crc, position, length_) != expected_crc_) {
    throw ExportError(
        Diagnostic::unreadable_model,
        cat("the data of '", name_, "' is damaged: its checksum is wrong; download or save the model again"));
  }
  verified_ = true;
}

void Storage::fetch(std::uint64_t offset, std::span<std::byte> out) const {
  poll_cancellation();
  if (callback_ == nullptr) {
    input_->read(offset_ + offset, out);
  } else if (const char* problem = callback_(data_.get(), offset, out.data(), out.size())) {
    throw ExportError(Diagnostic::unreadable_model, cat("cannot read the data of '", name_, "': ", problem));
  }
}

void Storage::record(std::uint64_t offset, std::span<const std::byte> bytes) const {
  if (const std::scoped_lock lock(mutex_); pieces_.contains(offset)) return;
  const Piece piece{offset + bytes.size(), crc_with(0, bytes)};
  const std::scoped_lock lock(mutex_);
  pieces_.emplace(offset, piece);
}

std::uint32_t Storage::extend_crc(std::uint32_t crc, std::uint64_t begin, std::uint64_t end) const {
  std::vector<std::byte> buffer(std::min(end - begin, check_buffer_bytes));
  while (begin < end) {
    const auto part = std::span(buffer).first(std::min(end - begin, check_buffer_bytes));
    fetch(begin, part);
    crc = crc_with(crc, part);
    begin += part.size();
  }
  return crc;
}

StoragePtr make_storage(std::shared_ptr<const Input> input, const opw_storage& description) {
  return std::make_shared<Storage>(std::move(input), description);
}

}  // namespace opweave::impl
