// Constants. A weight is a lazy tensor, evaluated in chunks when it is read, so memory does not grow with the model.
#pragma once

#include <opweave/abi.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opweave/dtype.hpp>
#include <span>
#include <vector>

#include "ir/tensors/input.hpp"

namespace opweave::impl {

using Shape = std::vector<std::int64_t>;

/// Bytes that tensors are cut from: a range of the input, or a reader's callback.
class Storage;
using StoragePtr = std::shared_ptr<const Storage>;
/// Takes over `description.data`. Throws ExportError if the range lies outside the input.
StoragePtr make_storage(std::shared_ptr<const Input> input, const opw_storage& description);

class Tensor;
using TensorPtr = std::shared_ptr<const Tensor>;

/// An immutable tensor of a real dtype.
class Tensor {
 public:
  /// Throws ExportError if the sizes are negative or their product overflows.
  Tensor(DType dtype, Shape shape);
  Tensor(const Tensor&) = delete;
  Tensor& operator=(const Tensor&) = delete;
  virtual ~Tensor() = default;

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] std::int64_t numel() const { return numel_; }
  [[nodiscard]] std::int64_t byte_count() const { return numel_ * bytes_of(dtype_); }

  /// Copies `count` elements in row-major order, from `first` on. Throws ExportError if the input is damaged.
  virtual void read(std::int64_t first, std::int64_t count, std::byte* out) const = 0;

  /// All elements, for small tensors. The last two convert from any dtype.
  [[nodiscard]] std::vector<std::byte> bytes() const;
  [[nodiscard]] std::vector<std::int64_t> integers() const;
  [[nodiscard]] std::vector<double> reals() const;

  // What a lazy tensor tells about itself. The defaults are right for any tensor, but slower.

  /// Adds the storages that `read` draws on.
  virtual void list_storages(std::vector<const Storage*>& /*storages*/) const {}
  /// Whether neighbouring elements lie far apart in the input, so that few large reads beat many small ones.
  [[nodiscard]] virtual bool is_scattered() const { return false; }
  /// To read more elements than this at once is no faster.
  [[nodiscard]] virtual std::int64_t longest_useful_read() const { return numel_; }
  /// `other` has the same class, dtype and shape.
  [[nodiscard]] virtual bool same_lazy_tensor(const Tensor& other) const { return this == &other; }
  [[nodiscard]] virtual std::size_t lazy_hash() const { return 0; }

 private:
  DType dtype_;
  Shape shape_;
  std::int64_t numel_;
};

// In memory. The last two convert to `dtype` as PyTorch does: integers wrap, floats round to nearest even.
TensorPtr tensor_of_bytes(DType dtype, Shape shape, std::vector<std::byte> bytes);
TensorPtr tensor_of_integers(DType dtype, Shape shape, std::span<const std::int64_t> values);
TensorPtr tensor_of_reals(DType dtype, Shape shape, std::span<const double> values);

/// Strides and offset count elements. Throws ExportError if the tensor reaches past the storage.
TensorPtr stored_tensor(StoragePtr storage, DType dtype, Shape shape, Shape strides, std::int64_t offset);

// Lazy tensors: none of these reads its operands.
TensorPtr reshaped(TensorPtr tensor, Shape shape);
TensorPtr permuted(TensorPtr tensor, const Shape& order);
/// `count` positions of one axis, from `start` on. The step may be negative.
TensorPtr sliced(TensorPtr tensor, std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step);
/// Throws Decline if `dtype` is a float8.
TensorPtr converted(TensorPtr tensor, DType dtype);
TensorPtr concatenated(std::vector<TensorPtr> parts, std::int64_t axis);
/// A float tensor times one factor for each position of an axis.
TensorPtr scaled(TensorPtr tensor, std::int64_t axis, std::vector<double> factors);
/// A 4-bit tensor as ONNX stores it: uint8 of rank 1, with two elements in a byte, the first in the low half. Any other
/// tensor is returned as it is.
TensorPtr packed(TensorPtr tensor);

/// True if the two are certain to be equal: the same cut of the same storage, or small ones with equal bytes.
bool identical(const Tensor& a, const Tensor& b);
/// Equal for identical tensors.
std::size_t hash_of(const Tensor& tensor);

}  // namespace opweave::impl
