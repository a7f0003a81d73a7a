// Lazy tensors that rearrange: each is one set of strides over the elements of another tensor, or of a storage.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "ir/tensors/kernels.hpp"
#include "ir/tensors/lazy.hpp"
#include "ir/tensors/storage.hpp"
#include "support/errors.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Reading through a gap of this size costs about as much as one more system call.
constexpr std::int64_t cheap_gap_bytes = 4096;
/// A few stored bytes with strides of 0 could otherwise fill any disk.
constexpr std::int64_t most_expanded_bytes = std::int64_t{1} << 30;

/// A whole storage, with rank 1.
class Stored final : public Tensor {
 public:
  Stored(StoragePtr storage, DType dtype, std::int64_t count) : Tensor(dtype, {count}), storage_(std::move(storage)) {}

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    const int width = bytes_of(dtype());
    storage_->read(static_cast<std::uint64_t>(first * width), {out, static_cast<std::size_t>(count * width)});
  }
  void list_storages(std::vector<const Storage*>& storages) const override { storages.push_back(storage_.get()); }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override {
    return storage_ == static_cast<const Stored&>(other).storage_;
  }
  [[nodiscard]] std::size_t lazy_hash() const override { return std::hash<std::string>()(storage_->name()); }

 private:
  StoragePtr storage_;
};

/// Copies boxes of a tensor's elements through a small buffer.
class Gatherer {
 public:
  explicit Gatherer(const Tensor& source) : source_(source), width_(bytes_of(source.dtype())) {}

  /// Copies the elements `first` to `end`, in row-major order, of the box that starts at `offset`.
  void range(std::int64_t offset, std::span<const CopyAxis> axes, std::int64_t first, std::int64_t end,
             std::byte* out) {
    const CopyAxis& outer = axes.front();
    while (first < end) {
      const std::int64_t row = first / outer.to;
      const std::int64_t within = first % outer.to;
      std::int64_t count = (end - first) / outer.to * outer.to;
      if (within == 0 && count > 0) {
        std::vector<CopyAxis> rows(axes.begin(), axes.end());
        rows.front().size = count / outer.to;
        box(offset + (row * outer.from), std::move(rows), out);
      } else {
        count = std::min(outer.to - within, end - first);
        range(offset + (row * outer.from), axes.subspan(1), within, within + count, out);
      }
      first += count;
      out += count * width_;
    }
  }

 private:
  void box(std::int64_t offset, std::vector<CopyAxis> axes, std::byte* out) {
    for (CopyAxis& axis : axes) {
      if (axis.from >= 0) continue;
      offset += (axis.size - 1) * axis.from;
      out += (axis.size - 1) * axis.to * width_;
      axis = {axis.size, -axis.from, -axis.to};
    }
    std::ranges::sort(axes, {}, &CopyAxis::from);
    sorted_box(offset, std::move(axes), out);
  }

  /// The first axes, whose elements lie close together, form runs that are read in one go.
  void sorted_box(std::int64_t offset, std::vector<CopyAxis> axes, std::byte* out) {
    std::erase_if(axes, [](const CopyAxis& axis) { return axis.size == 1; });
    std::int64_t run = 1;
    std::size_t close = 0;
    for (; close < axes.size() && (axes[close].from - run) * width_ <= cheap_gap_bytes; ++close) {
      run += (axes[close].size - 1) * axes[close].from;
    }
    std::int64_t runs = 1;
    for (std::size_t i = close; i < axes.size(); ++i) runs *= axes[i].size;
    if (run > staging_bytes / width_ / runs) {
      halve(offset, std::move(axes), out);
      return;
    }
    std::byte* staged = scratch_.reserve(runs * run * width_);
    for (std::int64_t index = 0; index < runs; ++index) {
      std::int64_t start = offset;
      std::int64_t rest = index;
      for (std::size_t i = close; i < axes.size(); rest /= axes[i++].size) start += rest % axes[i].size * axes[i].from;
      source_.read(start, run, staged + (index * run * width_));
    }
    for (std::size_t i = close; i < axes.size(); run *= axes[i++].size) axes[i].from = run;
    copy_strided(staged, out, std::move(axes), width_);
  }

  void halve(std::int64_t offset, std::vector<CopyAxis> axes, std::byte* out) {
    const CopyAxis outer = axes.back();
    const auto half = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(outer.size - 1)));
    axes.back().size = half;  // a power of two, which suits vector registers
    sorted_box(offset, axes, out);
    axes.back().size = outer.size - half;
    sorted_box(offset + (half * outer.from), std::move(axes), out + (half * outer.to * width_));
  }

  const Tensor& source_;
  int width_;
  Scratch scratch_;
};

struct Layout {
  TensorPtr base;
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
};

class View final : public Derived {
 public:
  explicit View(Layout layout)
      : Derived(layout.base->dtype(), layout.shape, layout.base),
        strides_(std::move(layout.strides)),
        offset_(layout.offset) {
    // Axes of size 1 vanish, and neighbours that step as one merge.
    for (std::size_t i = 0; i < strides_.size() && numel() > 0; ++i) {
      const CopyAxis axis{shape()[i], strides_[i], elements_after(shape(), i)};
      if (axis.size == 1) continue;
      if (!axes_.empty() && axes_.back().from == axis.from * axis.size) {
        axes_.back() = {axes_.back().size * axis.size, axis.from, axis.to};
      } else {
        axes_.push_back(axis);
      }
    }
  }

  [[nodiscard]] Layout layout() const { return {base(), shape(), strides_, offset_}; }
  [[nodiscard]] bool is_contiguous() const { return axes_.empty() || (axes_.size() == 1 && axes_[0].from == 1); }

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    if (count == 0) return;
    if (is_contiguous()) {
      base()->read(offset_ + first, count, out);
    } else {
      Gatherer(*base()).range(offset_, axes_, first, first + count, out);
    }
  }
  [[nodiscard]] bool is_scattered() const override {
    return base()->is_scattered() ||
           !std::ranges::is_sorted(axes_, std::greater(), [](const CopyAxis& axis) { return std::abs(axis.from); });
  }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override {
    const auto& that = static_cast<const View&>(other);
    const auto same_axis = [](const CopyAxis& a, const CopyAxis& b) { return a.size == b.size && a.from == b.from; };
    return offset_ == that.offset_ && std::ranges::equal(axes_, that.axes_, same_axis) &&
           Derived::same_lazy_tensor(other);
  }
  [[nodiscard]] std::size_t lazy_hash() const override {
    return mix_hash(Derived::lazy_hash(), static_cast<std::size_t>(offset_));
  }

 private:
  Shape strides_;
  std::int64_t offset_;
  std::vector<CopyAxis> axes_;
};

Shape contiguous_strides(const Shape& shape) {
  Shape strides(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i) strides[i] = elements_after(shape, i);
  return strides;
}

Layout layout_of(TensorPtr tensor) {
  if (const auto* view = dynamic_cast<const View*>(tensor.get())) return view->layout();
  const Shape& shape = tensor->shape();
  return {std::move(tensor), shape, contiguous_strides(shape)};
}

/// Whether every element lies in the first `available`. Sizes are positive.
bool fits(const Layout& layout, std::int64_t available) {
  std::int64_t last = layout.offset;
  for (std::size_t i = 0; i < layout.shape.size(); ++i) {
    std::int64_t reach = 0;
    if (layout.strides[i] < 0 || __builtin_mul_overflow(layout.shape[i] - 1, layout.strides[i], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return layout.offset >= 0 && last < available;
}

}  // namespace

TensorPtr stored_tensor(StoragePtr storage, DType dtype, Shape shape, Shape strides, std::int64_t offset) {
  const std::string& name = storage->name();
  if (bytes_of(dtype) == 0 || shape.size() != strides.size()) {
    throw ExportError(Diagnostic::unreadable_model, cat("the weight '", name, "' lacks a dtype or strides"));
  }
  const std::int64_t numel = count_elements(shape);
  if (numel == 0) return tensor_of_bytes(dtype, std::move(shape), {});
  const auto available = static_cast<std::int64_t>(storage->length() / static_cast<std::uint64_t>(bytes_of(dtype)));
  Layout layout{std::make_shared<Stored>(storage, dtype, available), std::move(shape), std::move(strides), offset};
  if (!fits(layout, available)) {
    throw ExportError(Diagnostic::unreadable_model,
                      cat("the weight '", name, "' reaches beyond its storage of ", available, " elements, with sizes ",
                          list_text(layout.shape), ", strides ", list_text(layout.strides), " and offset ", offset,
                          "; download the model again, or export it again on the CPU"));
  }
  if (numel > available && numel * bytes_of(dtype) > most_expanded_bytes) {
    throw ExportError(Diagnostic::limit_exceeded,
                      cat("the weight '", name, "' repeats ", available, " stored elements to ",
                          list_text(layout.shape), ", over the limit of 1 GiB"));
  }
  for (std::size_t i = 0; i < layout.shape.size(); ++i) {
    if (layout.shape[i] == 1) layout.strides[i] = 0;  // it was not checked
  }
  return std::make_shared<View>(std::move(layout));
}

TensorPtr converted_before_view(const Tensor& tensor, DType dtype) {
  const auto* view = dynamic_cast<const View*>(&tensor);
  if (view == nullptr || !view->is_scattered()) return nullptr;
  Layout layout = view->layout();
  layout.base = converted(layout.base, dtype);
  return std::make_shared<View>(std::move(layout));
}

TensorPtr in_stored_order(const Tensor& tensor) {
  const auto* view = dynamic_cast<const View*>(&tensor);
  if (view == nullptr) return nullptr;
  const Layout layout = view->layout();
  Shape order(layout.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(),
                    [&](std::int64_t axis) { return std::abs(layout.strides[static_cast<std::size_t>(axis)]); });
  return permuted(std::make_shared<View>(layout), order);
}

TensorPtr reshaped(TensorPtr tensor, Shape shape) {
  if (tensor->shape() == shape) return tensor;
  expect(count_elements(shape) == tensor->numel(), "a constant's new shape has another number of elements");
  const auto* view = dynamic_cast<const View*>(tensor.get());
  Layout layout = view != nullptr && view->is_contiguous() ? view->layout() : Layout{std::move(tensor)};
  layout.strides = contiguous_strides(shape);
  layout.shape = std::move(shape);
  return std::make_shared<View>(std::move(layout));
}

TensorPtr permuted(TensorPtr tensor, const Shape& order) {
  Shape sorted = order;
  std::ranges::sort(sorted);
  expect(order.size() == tensor->shape().size() && std::ranges::adjacent_find(sorted) == sorted.end(),
         "a constant's new order is no permutation");
  const Layout before = layout_of(tensor);
  Layout after = before;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const std::size_t axis = checked_axis(*tensor, order[i]);
    after.shape[i] = before.shape[axis];
    after.strides[i] = before.strides[axis];
  }
  return order == sorted ? std::move(tensor) : std::make_shared<View>(std::move(after));
}

TensorPtr sliced(TensorPtr tensor, std::int64_t axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  const std::size_t along = checked_axis(*tensor, axis);
  const std::int64_t size = tensor->shape()[along];
  if (count <= 1) step = 1;
  if (count == 0) start = 0;
  if (start == 0 && count == size && step == 1) return tensor;
  std::int64_t reach = 0;
  expect(count == 0 || (count > 0 && start >= 0 && start < size && !__builtin_mul_overflow(count - 1, step, &reach) &&
                        reach >= -start && reach < size - start),
         "a slice reaches outside its constant");
  Layout layout = layout_of(std::move(tensor));
  layout.offset += start * layout.strides[along];
  layout.shape[along] = count;
  layout.strides[along] *= step;
  return std::make_shared<View>(std::move(layout));
}

}  // namespace opweave::impl
