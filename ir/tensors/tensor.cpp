// Tensors in memory, and lazy tensors that compute.
#include "ir/tensors/tensor.hpp"

#include <algorithm>
#include <string_view>
#include <typeinfo>
#include <utility>

#include "ir/tensors/kernels.hpp"
#include "ir/tensors/lazy.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Up to this size, tensors are compared by their bytes.
constexpr std::int64_t small_bytes = 1024;
/// Leaves room to widen any tensor, and to add up a few, without overflow.
constexpr std::int64_t most_elements = std::int64_t{1} << 48;

std::size_t hash_bytes(std::span<const std::byte> bytes) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void require_conversion_to(DType dtype) {
  if (!can_convert_to(dtype)) throw Decline(cat("cannot compute a constant of ", dtype));
}

class InMemory final : public Tensor {
 public:
  InMemory(DType dtype, Shape shape, std::vector<std::byte> bytes)
      : Tensor(dtype, std::move(shape)), bytes_(std::move(bytes)) {
    expect(std::cmp_equal(bytes_.size(), byte_count()), "a constant's elements do not match its shape");
  }

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    std::copy_n(bytes_.begin() + (first * bytes_of(dtype())), count * bytes_of(dtype()), out);
  }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override {
    return bytes_ == static_cast<const InMemory&>(other).bytes_;
  }
  [[nodiscard]] std::size_t lazy_hash() const override { return hash_bytes(bytes_); }

 private:
  std::vector<std::byte> bytes_;
};

class Converted final : public Derived {
 public:
  Converted(const TensorPtr& base, DType dtype) : Derived(dtype, base->shape(), base) {}

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    const int width = bytes_of(base()->dtype());
    const std::int64_t step = std::min(count, staged_elements(*base()));
    Scratch scratch;
    std::byte* staged = scratch.reserve(step * width);
    for (std::int64_t done = 0; done < count; done += step) {
      const std::int64_t n = std::min(step, count - done);
      base()->read(first + done, n, staged);
      convert(base()->dtype(), staged, dtype(), out + (done * bytes_of(dtype())), n);
    }
  }
};

class Scaled final : public Derived {
 public:
  Scaled(const TensorPtr& base, std::size_t axis, std::vector<double> factors)
      : Derived(base->dtype(), base->shape(), base),
        run_(elements_after(shape(), axis)),
        factors_(std::move(factors)) {}

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    base()->read(first, count, out);
    for (std::int64_t at = first; at < first + count;) {
      const std::int64_t n = std::min(run_ - (at % run_), first + count - at);
      const double factor = factors_[static_cast<std::size_t>(at / run_) % factors_.size()];
      scale(dtype(), out + ((at - first) * bytes_of(dtype())), n, factor);
      at += n;
    }
  }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override {
    const auto& that = static_cast<const Scaled&>(other);
    return run_ == that.run_ && factors_ == that.factors_ && Derived::same_lazy_tensor(other);
  }

 private:
  std::int64_t run_;  ///< neighbours that share a factor
  std::vector<double> factors_;
};

class Packed final : public Derived {
 public:
  explicit Packed(const TensorPtr& base) : Derived(u8, {(base->numel() + 1) / 2}, base) {}

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    Scratch scratch;
    std::byte* halves = scratch.reserve(2 * count);
    halves[(2 * count) - 1] = {};
    base()->read(2 * first, std::min(2 * count, base()->numel() - (2 * first)), halves);
    for (std::int64_t i = 0; i < count; ++i) out[i] = (halves[2 * i] & std::byte{15}) | halves[(2 * i) + 1] << 4U;
  }
};

/// Seen as a matrix whose rows are the axes before the joined one, each part fills a band of columns.
class Concatenated final : public Tensor {
 public:
  Concatenated(std::vector<TensorPtr> parts, std::size_t axis, Shape shape)
      : Tensor(parts.front()->dtype(), std::move(shape)), parts_(std::move(parts)), axis_(axis) {}

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    if (count == 0) return;
    const int width = bytes_of(dtype());
    const std::int64_t row = columns_of(*this);
    Scratch scratch;
    std::int64_t start = 0;
    for (const TensorPtr& part : parts_) {
      const std::int64_t band = columns_of(*part);
      const auto elements_before = [&](std::int64_t at) {
        return (at / row * band) + std::clamp<std::int64_t>((at % row) - start, 0, band);
      };
      const auto place_of = [&](std::int64_t at) {
        return out + (((at / band * row) + start + (at % band) - first) * width);
      };
      const std::int64_t last = elements_before(first + count);
      for (std::int64_t begin = elements_before(first), end = 0; begin < last; begin = end) {
        if (begin / band == (last - 1) / band) {
          part->read(begin, last - begin, place_of(begin));
          break;
        }
        end = std::min(last, begin + staged_elements(*part));
        std::byte* staged = scratch.reserve((end - begin) * width);
        part->read(begin, end - begin, staged);
        for (std::int64_t at = begin; at < end; at += band - (at % band)) {
          std::copy_n(staged + ((at - begin) * width), std::min(band - (at % band), end - at) * width, place_of(at));
        }
      }
      start += band;
    }
  }
  void list_storages(std::vector<const Storage*>& storages) const override {
    for (const TensorPtr& part : parts_) part->list_storages(storages);
  }
  [[nodiscard]] bool is_scattered() const override { return std::ranges::any_of(parts_, &Tensor::is_scattered); }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override {
    const auto& that = static_cast<const Concatenated&>(other);
    return axis_ == that.axis_ &&
           std::ranges::equal(parts_, that.parts_, [](const auto& a, const auto& b) { return identical(*a, *b); });
  }
  [[nodiscard]] std::size_t lazy_hash() const override { return hash_of(*parts_.front()); }

 private:
  [[nodiscard]] std::int64_t columns_of(const Tensor& tensor) const {
    return tensor.shape()[axis_] * elements_after(shape(), axis_);
  }

  std::vector<TensorPtr> parts_;
  std::size_t axis_;
};

template <class T>
std::vector<T> elements_as(const Tensor& tensor, DType dtype) {
  std::vector<T> values(static_cast<std::size_t>(tensor.numel()));
  convert(tensor.dtype(), tensor.bytes().data(), dtype, reinterpret_cast<std::byte*>(values.data()), tensor.numel());
  return values;
}

template <class T>
TensorPtr tensor_from(DType from, std::span<const T> values, DType dtype, Shape shape) {
  require_conversion_to(dtype);
  std::vector<std::byte> bytes(values.size() * static_cast<std::size_t>(bytes_of(dtype)));
  convert(from, std::as_bytes(values).data(), dtype, bytes.data(), std::ssize(values));
  return tensor_of_bytes(dtype, std::move(shape), std::move(bytes));
}

}  // namespace

std::int64_t count_elements(const Shape& shape) {
  std::int64_t extent = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) throw ExportError(Diagnostic::unreadable_model, cat("a constant has the negative size ", size));
    if (size > most_elements / extent)
      throw ExportError(Diagnostic::limit_exceeded, "a constant has over 2^48 elements");
    extent *= std::max<std::int64_t>(size, 1);
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : extent;
}

Tensor::Tensor(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)), numel_(count_elements(shape_)) {
  expect(bytes_of(dtype) > 0 && !is_complex(dtype), "a constant needs a real dtype");
}

std::vector<std::byte> Tensor::bytes() const {
  std::vector<std::byte> bytes(static_cast<std::size_t>(byte_count()));
  if (numel_ > 0) read(0, numel_, bytes.data());
  return bytes;
}

std::vector<std::int64_t> Tensor::integers() const { return elements_as<std::int64_t>(*this, i64); }
std::vector<double> Tensor::reals() const { return elements_as<double>(*this, f64); }

TensorPtr tensor_of_bytes(DType dtype, Shape shape, std::vector<std::byte> bytes) {
  return std::make_shared<InMemory>(dtype, std::move(shape), std::move(bytes));
}

TensorPtr tensor_of_integers(DType dtype, Shape shape, std::span<const std::int64_t> values) {
  return tensor_from(i64, values, dtype, std::move(shape));
}

TensorPtr tensor_of_reals(DType dtype, Shape shape, std::span<const double> values) {
  return tensor_from(f64, values, dtype, std::move(shape));
}

TensorPtr converted(TensorPtr tensor, DType dtype) {
  if (tensor->dtype() == dtype) return tensor;
  require_conversion_to(dtype);
  if (TensorPtr view = converted_before_view(*tensor, dtype)) return view;
  return std::make_shared<Converted>(tensor, dtype);
}

TensorPtr concatenated(std::vector<TensorPtr> parts, std::int64_t axis) {
  expect(!parts.empty(), "nothing to concatenate");
  if (parts.size() == 1) return parts.front();
  const std::size_t along = checked_axis(*parts.front(), axis);
  Shape shape = parts.front()->shape();
  std::int64_t total = 0;
  for (const TensorPtr& part : parts) {
    shape[along] = part->shape()[checked_axis(*part, axis)];
    expect(part->shape() == shape && part->dtype() == parts.front()->dtype(), "constants to concatenate differ");
    total = std::min(total + shape[along], most_elements + 1);
  }
  shape[along] = total;
  return std::make_shared<Concatenated>(std::move(parts), along, std::move(shape));
}

TensorPtr scaled(TensorPtr tensor, std::int64_t axis, std::vector<double> factors) {
  const std::size_t along = checked_axis(*tensor, axis);
  expect(is_floating(tensor->dtype()) && std::ssize(factors) == tensor->shape()[along], "factors do not fit a weight");
  require_conversion_to(tensor->dtype());
  return std::make_shared<Scaled>(std::move(tensor), along, std::move(factors));
}

TensorPtr packed(TensorPtr tensor) {
  return bits_of(tensor->dtype()) == 4 ? std::make_shared<Packed>(tensor) : std::move(tensor);
}

bool identical(const Tensor& a, const Tensor& b) {
  if (&a == &b) return true;
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.byte_count() <= small_bytes) return a.bytes() == b.bytes();
  return typeid(a) == typeid(b) && a.same_lazy_tensor(b);
}

std::size_t hash_of(const Tensor& tensor) {
  std::size_t hash = tensor.byte_count() <= small_bytes ? hash_bytes(tensor.bytes()) : tensor.lazy_hash();
  for (const std::int64_t size : tensor.shape()) hash = mix_hash(hash, static_cast<std::size_t>(size));
  return mix_hash(hash, static_cast<std::size_t>(tensor.dtype()));
}

}  // namespace opweave::impl
