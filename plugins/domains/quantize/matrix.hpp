// A weight that is quantized piece by piece, as the writer asks for it.
#pragma once

#include <mutex>
#include <opweave/rewrite.hpp>

#include "kernels/kernels.hpp"

namespace opweave::quantize {

/// All are symmetric: the level 0 stands for the weight 0.
struct Format {
  int bits = 8;
  /// How many neighbours in a row share a scale. 0 for all of them.
  std::int64_t block = 0;
  /// Rows are padded to whole blocks, and two 4-bit levels share a byte. Otherwise each level has one.
  bool packed = false;
  /// Stores each level plus 128, or plus 8 in 4 bits. A packed format always does.
  bool is_unsigned = packed;
  /// If it is not 0, no two levels that a kernel multiplies side by side add up to more than 128. In a row they are
  /// this far apart: 1 in a linear layer, and the kernel's size in a convolution, which runs with its channels last.
  std::int64_t pair_distance = 0;

  friend auto operator<=>(const Format&, const Format&) = default;
};

/// May be read from several threads. Each function calls `fail` if it meets a weight that is not finite.
class Matrix {
 public:
  Matrix(ConstantReader weights, std::int64_t rows, std::int64_t columns, Format format);

  /// Scales in a row.
  [[nodiscard]] std::int64_t blocks() const { return blocks_; }
  [[nodiscard]] std::int64_t row_bytes() const { return format_.packed ? padded_ * format_.bits / 8 : columns_; }

  /// For a format with one scale in a row: the least that each row needs, which is 0 for a row of zeros.
  [[nodiscard]] std::vector<float> least_scales() const;
  /// Uses these in their place. Call it before the first read.
  void set_scales(std::vector<float> scales) { given_ = std::move(scales); }

  /// For each row, how much rounding adds to its product with an input. `inputs` holds one for each group of rows.
  std::vector<double> added_to_products(std::span<const double> inputs);

  void read_levels(std::int64_t offset, std::span<std::byte> out);
  void read_scales(std::int64_t offset, std::span<std::byte> out);
  /// The root mean square of the rounding errors, over that of the weights.
  float error();

 private:
  template <class Visit>
  void each_row(std::int64_t first, std::int64_t end, Visit&& visit) const;
  template <class Visit>
  void quantize_rows(std::int64_t first, std::int64_t end, Visit&& visit);
  [[nodiscard]] float scale_for_8_bits(std::span<const float> block) const;
  void remember(std::int64_t row, std::span<const float> scales, Squares squares);
  bool recall(std::int64_t offset, std::span<std::byte> out);

  ConstantReader weights_;
  std::int64_t rows_;
  std::int64_t columns_;
  Format format_;
  std::int64_t blocks_;
  std::int64_t padded_;  ///< columns
  std::vector<float> given_;

  std::mutex mutex_;
  /// The scales that came with the levels wait here, only until the writer has taken them too.
  std::vector<float> scales_;
  std::int64_t scale_bytes_left_;
  std::vector<bool> done_;
  std::int64_t rows_left_;
  /// Each row's are added up at the end, so that the order of the threads does not show.
  std::vector<Squares> squares_;
  float error_ = 0;
};

}  // namespace opweave::quantize
