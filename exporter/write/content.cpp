#include "exporter/write/content.hpp"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <unordered_map>

#include "ir/tensors/lazy.hpp"
#include "ir/tensors/storage.hpp"
#include "support/cancellation.hpp"

namespace opweave::impl {
namespace {

/// A chunk stays in the processor's cache from its read, through the CRC, to its write.
constexpr std::int64_t chunk_bytes = 512 << 10;
/// Each chunk of a transposed weight needs a piece of every stored row, so those are as large as memory allows.
constexpr std::int64_t scattered_bytes_of_all_threads = 92 << 20;
constexpr unsigned most_threads = 4;
constexpr std::uint64_t bytes_worth_a_thread = 4 << 20;

/// Elements of a tensor, or bytes of a text.
struct Slice {
  const Content::Piece* piece;
  std::int64_t first;
  std::int64_t count;
};

/// One write to the sink.
struct Chunk {
  std::uint64_t offset = 0;
  std::int64_t bytes = 0;
  std::vector<Slice> slices;
  std::vector<const Storage*> storages;
};

int width_of(const Content::Piece& piece) { return piece.tensor != nullptr ? bytes_of(piece.tensor->dtype()) : 1; }

/// How many elements to read at once.
std::int64_t step_of(const Content::Piece& piece, unsigned threads) {
  const Tensor* tensor = piece.tensor.get();
  if (tensor == nullptr || tensor->numel() == 0 || !tensor->is_scattered()) return chunk_bytes / width_of(piece);
  // Whole rows, in equal shares: part of a row costs as many reads as a whole chunk.
  const std::int64_t most =
      std::min(scattered_bytes_of_all_threads / threads / width_of(piece), tensor->longest_useful_read());
  std::int64_t row = 1;
  for (auto size = tensor->shape().rbegin(); size != tensor->shape().rend() && row * *size <= most; ++size)
    row *= *size;
  const auto divide_up = [](std::int64_t a, std::int64_t b) { return (a + b - 1) / b; };
  const std::int64_t rows = tensor->numel() / row;
  return divide_up(rows, divide_up(rows, most / row)) * row;
}

std::vector<Chunk> cut_into_chunks(const std::vector<Content::Piece>& pieces, unsigned threads) {
  std::vector<Chunk> chunks;
  for (const Content::Piece& piece : pieces) {
    const Tensor* tensor = piece.tensor.get();
    const int width = width_of(piece);
    const std::int64_t total = tensor != nullptr ? tensor->numel() : std::ssize(piece.text);
    const std::int64_t step = step_of(piece, threads);
    for (std::int64_t first = 0; first < total; first += step) {
      const std::int64_t count = std::min(step, total - first);
      if (chunks.empty() || chunks.back().bytes + (count * width) > chunk_bytes) {
        chunks.push_back({piece.offset + static_cast<std::uint64_t>(first * width)});
      }
      chunks.back().bytes += count * width;
      chunks.back().slices.push_back({&piece, first, count});
      if (tensor != nullptr) tensor->list_storages(chunks.back().storages);
    }
  }
  return chunks;
}

/// Threads take the chunks in turn. Whoever reads last from a storage checks its CRC, while it is still cached.
class Copy {
 public:
  Copy(std::vector<Chunk> chunks, const Content::Sink& sink) : chunks_(std::move(chunks)), sink_(sink) {
    for (const Chunk& chunk : chunks_) {
      largest_ = std::max(largest_, chunk.bytes);
      for (const Storage* storage : chunk.storages) {
        storage->defer_check();
        ++reads_left_[storage];
      }
    }
  }

  void run(unsigned threads) {
    std::vector<std::thread> helpers;
    helpers.reserve(threads);
    try {
      while (helpers.size() + 1 < threads) helpers.emplace_back([this] { help(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work
    }
    work(true);
    for (std::thread& helper : helpers) helper.join();
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  /// One chunk may take long, so a helper stops within it once another thread has failed or was cancelled.
  void help() {
    const CancellationScope scope([this] { return failed_.load(); });
    work(false);
  }

  void work(bool reports) {
    try {
      Scratch scratch;
      scratch.reserve(largest_);  // once: only the part that is used becomes resident
      for (std::size_t index = next_++; index < chunks_.size(); index = next_++) {
        write(chunks_[index], scratch);
        if (reports && sink_.progress) sink_.progress(written_);
      }
    } catch (...) {
      next_ = chunks_.size();
      const std::scoped_lock lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      failed_ = true;
    }
  }

  void write(const Chunk& chunk, Scratch& scratch) {
    std::byte* const buffer = scratch.reserve(chunk.bytes);
    std::byte* out = buffer;
    for (const auto& [piece, first, count] : chunk.slices) {
      if (piece->tensor != nullptr) {
        piece->tensor->read(first, count, out);
      } else {
        std::copy_n(std::as_bytes(std::span(piece->text)).begin() + first, count, out);
      }
      out += count * width_of(*piece);
    }
    sink_.write(chunk.offset, {buffer, out});
    written_ += static_cast<std::uint64_t>(chunk.bytes);
    for (const Storage* storage : chunk.storages) {
      if (--reads_left_.at(storage) == 0) storage->verify();
    }
  }

  std::vector<Chunk> chunks_;
  std::int64_t largest_ = 0;
  const Content::Sink& sink_;
  std::unordered_map<const Storage*, std::atomic<std::size_t>> reads_left_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::uint64_t> written_ = 0;
  std::atomic<bool> failed_ = false;
  std::mutex mutex_;
  std::exception_ptr failure_;
};

}  // namespace

void Content::append(std::string_view text) {
  if (pieces_.empty() || pieces_.back().tensor != nullptr) pieces_.push_back({size_, {}, nullptr});
  pieces_.back().text += text;
  size_ += text.size();
}

void Content::append(const TensorPtr& tensor) {
  pieces_.push_back({size_, {}, tensor});
  size_ += static_cast<std::uint64_t>(tensor->byte_count());
}

void Content::append(const Content& more) {
  for (const Piece& piece : more.pieces_) piece.tensor != nullptr ? append(piece.tensor) : append(piece.text);
}

void Content::align(std::uint64_t alignment) {
  append(std::string((alignment - (size_ % alignment)) % alignment, '\0'));
}

void Content::write_to(TemporaryFile& file, std::function<void(std::uint64_t bytes)> progress) const {
  file.reserve(size());
  write_to({[&](std::uint64_t offset, auto bytes) { file.write_at(offset, bytes); }, std::move(progress)});
  file.finish_writing();
}

void Content::write_to(const Sink& sink) const {
  const unsigned cores = std::clamp(std::thread::hardware_concurrency(), 1U, most_threads);
  const unsigned threads = size_ < bytes_worth_a_thread ? 1 : cores;
  Copy(cut_into_chunks(pieces_, threads), sink).run(threads);
}

}  // namespace opweave::impl
