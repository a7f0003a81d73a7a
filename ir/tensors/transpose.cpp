#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include "ir/tensors/kernels.hpp"

namespace opweave::impl {
namespace {

/// Copies for elements of one width, held as the unsigned integer T.
template <class T>
class Copier {
 public:
  /// Ends with the plane of the last two axes, of which the second is the closest in the output.
  static void copy(const std::byte* in, std::byte* out, std::span<const CopyAxis> axes) {
    const CopyAxis& outer = axes.front();
    if (axes.size() > 2) {
      for (std::int64_t i = 0; i < outer.size; ++i) {
        copy(in + (i * outer.from * width), out + (i * outer.to * width), axes.subspan(1));
      }
    } else if (outer.from == 1 && axes[1].to == 1 && axes[1].from != 1) {
      transpose(in, out, outer, axes[1]);
    } else {
      copy_plane(in, out, outer, axes[1]);
    }
  }

 private:
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr std::int64_t width = sizeof(T);
  static constexpr std::size_t lanes = 16 / sizeof(T);

  static void copy_plane(const std::byte* in, std::byte* out, CopyAxis rows, CopyAxis columns) {
    for (std::int64_t row = 0; row < rows.size; ++row) {
      const std::byte* from = in + (row * rows.from * width);
      std::byte* to = out + (row * rows.to * width);
      if (columns.from == 1 && columns.to == 1) {
        std::copy_n(from, columns.size * width, to);
        continue;
      }
      for (std::int64_t i = 0; i < columns.size; ++i) {
        std::memcpy(to + (i * columns.to * width), from + (i * columns.from * width), sizeof(T));
      }
    }
  }

  template <std::size_t Start, std::size_t... I>
  static Vector interleave(Vector a, Vector b, std::index_sequence<I...> /*lanes*/) {
    return __builtin_shufflevector(a, b, (Start + (I / 2) + ((I % 2) * lanes))...);
  }

  /// Interleaving the upper rows with the lower ones, log2(lanes) times, transposes a square.
  static void transpose_square(const std::byte* in, std::int64_t in_step, std::byte* out, std::int64_t out_step) {
    struct Row {
      Vector lanes;
    };
    std::array<Row, lanes> rows;
    for (std::size_t i = 0; i < lanes; ++i, in += in_step) std::memcpy(&rows[i], in, sizeof(Row));
    for (std::size_t round = 1; round < lanes; round *= 2) {
      std::array<Row, lanes> next;
      for (std::size_t i = 0; i < lanes / 2; ++i) {
        const Vector upper = rows[i].lanes;
        const Vector lower = rows[i + (lanes / 2)].lanes;
        next[2 * i].lanes = interleave<0>(upper, lower, std::make_index_sequence<lanes>());
        next[(2 * i) + 1].lanes = interleave<lanes / 2>(upper, lower, std::make_index_sequence<lanes>());
      }
      rows = next;
    }
    for (std::size_t i = 0; i < lanes; ++i, out += out_step) std::memcpy(out, &rows[i], sizeof(Row));
  }

  /// `rows` is contiguous in the input, and `columns` in the output.
  static void transpose(const std::byte* in, std::byte* out, CopyAxis rows, CopyAxis columns) {
    constexpr auto side = static_cast<std::int64_t>(lanes);
    constexpr std::int64_t band = 256 / width;  // columns whose input lines stay in the first cache together
    constexpr std::int64_t ahead = 16;
    const std::int64_t whole_rows = rows.size - (rows.size % side);
    const std::int64_t whole_columns = columns.size - (columns.size % side);
    const std::int64_t in_step = columns.from * width;
    const std::int64_t out_step = rows.to * width;
    for (std::int64_t start = 0; start < whole_columns; start += band) {
      const std::int64_t end = std::min(start + band, whole_columns);
      for (std::int64_t row = 0; row < whole_rows; row += side) {
        // Each row of the output lies in another page, where the processor does not look ahead by itself.
        for (std::int64_t later = row + ahead; later < std::min(row + ahead + side, whole_rows); ++later) {
          for (std::int64_t at = start * width; at < end * width; at += 64)
            __builtin_prefetch(out + (later * out_step) + at, 1);
        }
        for (std::int64_t column = start; column < end; column += side) {
          transpose_square(in + (row * width) + (column * in_step), in_step, out + (row * out_step) + (column * width),
                           out_step);
        }
      }
    }
    if (whole_columns < columns.size) {
      copy_plane(in + (whole_columns * in_step), out + (whole_columns * width), {whole_rows, 1, rows.to},
                 {columns.size - whole_columns, columns.from, 1});
    }
    if (whole_rows < rows.size) {
      copy_plane(in + (whole_rows * width), out + (whole_rows * out_step), {rows.size - whole_rows, 1, rows.to},
                 columns);
    }
  }
};

}  // namespace

void copy_strided(const std::byte* in, std::byte* out, std::vector<CopyAxis> axes, int width) {
  std::ranges::sort(axes, std::greater(), [](const CopyAxis& axis) { return std::abs(axis.to); });
  while (axes.size() < 2) axes.insert(axes.begin(), {1, 0, 0});
  const auto contiguous = std::ranges::find(axes.begin(), axes.end() - 1, 1, &CopyAxis::from);
  if (contiguous != axes.end() - 1) std::iter_swap(contiguous, axes.end() - 2);
  if (width == 1) Copier<std::uint8_t>::copy(in, out, axes);
  if (width == 2) Copier<std::uint16_t>::copy(in, out, axes);
  if (width == 4) Copier<std::uint32_t>::copy(in, out, axes);
  if (width == 8) Copier<std::uint64_t>::copy(in, out, axes);
}

}  // namespace opweave::impl
