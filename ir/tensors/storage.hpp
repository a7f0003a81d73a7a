// The bytes behind weights, and the check of their CRC.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>

#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

class Storage {
 public:
  Storage(std::shared_ptr<const Input> input, const opw_storage& description);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t length() const { return length_; }
  /// Checks the CRC of the whole storage first, unless that is done or deferred. May be called from several threads.
  void read(std::uint64_t offset, std::span<std::byte> out) const;

  /// From now on reads only add to the CRC, so that a copy needs one pass. The caller must end with `verify`.
  void defer_check() const { deferred_ = true; }
  /// Reads what no read has covered, and throws ExportError if the CRC is wrong.
  void verify() const;

 private:
  struct Piece {
    std::uint64_t end;
    std::uint32_t crc;
  };

  void fetch(std::uint64_t offset, std::span<std::byte> out) const;
  void record(std::uint64_t offset, std::span<const std::byte> bytes) const;
  [[nodiscard]] std::uint32_t extend_crc(std::uint32_t crc, std::uint64_t begin, std::uint64_t end) const;

  std::unique_ptr<void, void (*)(void*)> data_;
  std::shared_ptr<const Input> input_;
  std::string name_;
  std::uint64_t offset_;
  std::uint64_t length_;
  decltype(opw_storage::read) callback_;
  std::uint32_t expected_crc_;

  mutable std::atomic<bool> verified_;
  mutable std::atomic<bool> deferred_ = false;
  mutable std::mutex mutex_;
  mutable std::map<std::uint64_t, Piece> pieces_;  ///< by their start
};

}  // namespace opweave::impl
