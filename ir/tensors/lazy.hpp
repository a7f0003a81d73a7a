// What the kinds of tensor share.
#pragma once

#include <stdexcept>

#include "ir/tensors/tensor.hpp"
#include "support/os/scratch.hpp"

namespace opweave::impl {

/// The most that a lazy tensor reads from its operand at once. It fits the processor's second cache.
inline constexpr std::int64_t staging_bytes = 256 << 10;

/// How many elements to read into a buffer at once.
inline std::int64_t staged_elements(const Tensor& tensor) {
  return (tensor.is_scattered() ? 16 : 1) * staging_bytes / bytes_of(tensor.dtype());
}

constexpr std::size_t mix_hash(std::size_t hash, std::size_t more) { return (hash ^ more) * 0x9E3779B97F4A7C15U; }

/// Throws ExportError if a size is negative or the product is too large.
std::int64_t count_elements(const Shape& shape);

/// The product of the sizes after `axis`.
inline std::int64_t elements_after(const Shape& shape, std::size_t axis) {
  std::int64_t count = 1;
  for (std::size_t i = axis + 1; i < shape.size(); ++i) count *= shape[i];
  return count;
}

/// For arguments that the core itself got wrong.
inline void expect(bool condition, const char* what) {
  if (!condition) throw std::logic_error(what);
}

inline std::size_t checked_axis(const Tensor& tensor, std::int64_t axis) {
  expect(axis >= 0 && static_cast<std::size_t>(axis) < tensor.shape().size(), "a constant has no such axis");
  return static_cast<std::size_t>(axis);
}

/// A tensor that is computed from one other.
class Derived : public Tensor {
 public:
  Derived(DType dtype, Shape shape, TensorPtr base) : Tensor(dtype, std::move(shape)), base_(std::move(base)) {}

  [[nodiscard]] const TensorPtr& base() const { return base_; }
  void list_storages(std::vector<const Storage*>& storages) const override { base_->list_storages(storages); }
  [[nodiscard]] bool is_scattered() const override { return base_->is_scattered(); }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override {
    return identical(*base_, *static_cast<const Derived&>(other).base_);
  }
  [[nodiscard]] std::size_t lazy_hash() const override { return hash_of(*base_); }

 private:
  TensorPtr base_;
};

/// The same as `converted`, but with the conversion before the transposition, where it needs no large buffer.
/// Null unless `tensor` is a scattered view.
TensorPtr converted_before_view(const Tensor& tensor, DType dtype);

/// The same elements, with the axes in the order in which they are stored. Null unless `tensor` is a view.
TensorPtr in_stored_order(const Tensor& tensor);

}  // namespace opweave::impl
