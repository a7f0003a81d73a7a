// Arithmetic on constants of any size. The results are lazy tensors, which compute a chunk at a time when they are
// read.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>

#include "ir/builder/evaluate/evaluate.hpp"
#include "ir/builder/evaluate/evaluation.hpp"
#include "ir/tensors/lazy.hpp"
#include "support/cancellation.hpp"

namespace opweave::impl {
namespace {

constexpr std::int64_t chunk_elements = 1 << 14;
/// An operand that is broadcast and the result of a reduction are held in memory.
constexpr std::int64_t most_held_elements = 1 << 21;

/// Walks through a shape in row-major order, and keeps the offset of the element of `small` that broadcasts there.
class BroadcastCursor {
 public:
  BroadcastCursor(const Shape& small, const Shape& shape, std::int64_t first)
      : shape_(shape), strides_(shape.size(), 0), position_(shape.size(), 0) {
    const Shape own = evaluation::strides_of(small);
    for (std::size_t i = 0; i < small.size(); ++i)
      strides_[shape.size() - small.size() + i] = small[i] == 1 ? 0 : own[i];
    for (std::size_t axis = shape.size(); axis-- > 0; first /= shape[axis]) {
      position_[axis] = first % shape[axis];
      offset_ += position_[axis] * strides_[axis];
    }
  }

  std::int64_t next() {
    const std::int64_t current = offset_;
    for (std::size_t axis = shape_.size(); axis-- > 0;) {
      offset_ += strides_[axis];
      if (++position_[axis] < shape_[axis]) break;
      offset_ -= strides_[axis] * std::exchange(position_[axis], 0);
    }
    return current;
  }

 private:
  const Shape& shape_;
  Shape strides_;
  Shape position_;
  std::int64_t offset_ = 0;
};

TensorPtr chunk_of(const Tensor& tensor, std::int64_t first, std::int64_t count) {
  std::vector<std::byte> bytes(static_cast<std::size_t>(count * bytes_of(tensor.dtype())));
  tensor.read(first, count, bytes.data());
  return tensor_of_bytes(tensor.dtype(), {count}, std::move(bytes));
}

/// A chunk of a transposed weight has a few bytes from each stored row, and each of those is a read of the file.
/// Unlike `staged_elements`, this does not grow for a narrow dtype, since the operands of a comparison are wider.
std::int64_t elements_per_read(const Tensor& tensor) { return (tensor.is_scattered() ? 64 : 1) * chunk_elements; }

class Elementwise final : public Tensor {
 public:
  Elementwise(const Node& node, std::vector<TensorPtr> inputs, Shape shape)
      : Tensor(node.outputs[0]->type.dtype, std::move(shape)),
        output_{.type = {dtype()}},
        node_{.op = node.op, .outputs = {&output_}, .attributes = node.attributes},
        inputs_(std::move(inputs)),
        held_(inputs_.size()),
        is_scattered_(std::ranges::any_of(
            inputs_, [&](const TensorPtr& input) { return is_whole(input) && input->is_scattered(); })) {}

  /// Null if the operator cannot be evaluated. `staged` holds the operands' elements from `start` on.
  [[nodiscard]] TensorPtr chunk(const std::vector<TensorPtr>& staged, std::int64_t start, std::int64_t first,
                                std::int64_t count) const {
    std::call_once(holding_, [&] {
      for (std::size_t i = 0; i < inputs_.size(); ++i) {
        if (inputs_[i] && inputs_[i]->numel() < numel()) held_[i] = inputs_[i]->bytes();
      }
    });
    std::vector<TensorPtr> operands;
    operands.reserve(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (staged[i]) {
        operands.push_back(sliced(staged[i], 0, first - start, count, 1));
      } else {
        operands.push_back(inputs_[i] ? broadcast_operand(i, first, count) : nullptr);
      }
    }
    const std::vector<TensorPtr> results = evaluate(node_, operands);
    return results.empty() ? nullptr : results.front();
  }

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    const std::int64_t step = elements_per_read(*this);
    for (std::int64_t start = first; start < first + count; start += step) {
      const std::int64_t end = std::min(start + step, first + count);
      std::vector<TensorPtr> staged;
      staged.reserve(inputs_.size());
      for (const TensorPtr& input : inputs_)
        staged.push_back(is_whole(input) ? chunk_of(*input, start, end - start) : nullptr);
      for (std::int64_t at = start; at < end; at += chunk_elements) {
        const TensorPtr part = chunk(staged, start, at, std::min(chunk_elements, end - at));
        expect(part != nullptr, "a constant cannot be computed");
        part->read(0, part->numel(), out + ((at - first) * bytes_of(dtype())));
      }
    }
  }

  [[nodiscard]] bool is_scattered() const override { return is_scattered_; }
  [[nodiscard]] std::int64_t longest_useful_read() const override { return elements_per_read(*this); }

  void list_storages(std::vector<const Storage*>& storages) const override {
    for (const TensorPtr& input : inputs_) {
      if (input) input->list_storages(storages);
    }
  }

 private:
  /// Whether it has an element for each of the result's, so that it is not broadcast.
  [[nodiscard]] bool is_whole(const TensorPtr& input) const { return input && input->numel() == numel(); }

  [[nodiscard]] TensorPtr broadcast_operand(std::size_t index, std::int64_t first, std::int64_t count) const {
    const Tensor& input = *inputs_[index];
    if (input.numel() == 1) return tensor_of_bytes(input.dtype(), {}, held_[index]);
    const std::int64_t width = bytes_of(input.dtype());
    std::vector<std::byte> bytes(static_cast<std::size_t>(count * width));
    BroadcastCursor cursor(input.shape(), shape(), first);
    for (std::int64_t i = 0; i < count; ++i)
      std::copy_n(held_[index].begin() + (cursor.next() * width), width, bytes.begin() + (i * width));
    return tensor_of_bytes(input.dtype(), {count}, std::move(bytes));
  }

  Value output_;
  Node node_;
  std::vector<TensorPtr> inputs_;
  mutable std::once_flag holding_;
  mutable std::vector<std::vector<std::byte>> held_;
  bool is_scattered_;
};

/// Of floats. It reads its operand once, in order.
class Reduced final : public Derived {
 public:
  /// `kept` is the operand's shape with 1 for each axis that is reduced.
  Reduced(std::string op, const TensorPtr& input, Shape kept, Shape shape)
      : Derived(input->dtype(), std::move(shape), input), op_(std::move(op)), kept_(std::move(kept)) {}

  static bool handles(std::string_view op) {
    return op == "ReduceSum" || op == "ReduceMean" || op == "ReduceL1" || op == "ReduceL2" || op == "ReduceSumSquare" ||
           op == "ReduceMax" || op == "ReduceMin";
  }

  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    const std::scoped_lock lock(computing_);
    if (!result_) result_ = tensor_of_reals(dtype(), shape(), totals());
    result_->read(first, count, out);
  }

  [[nodiscard]] bool is_scattered() const override { return false; }
  [[nodiscard]] bool same_lazy_tensor(const Tensor& other) const override { return this == &other; }

 private:
  [[nodiscard]] std::vector<double> totals() const {
    const bool squares = op_ == "ReduceL2" || op_ == "ReduceSumSquare";
    const bool magnitudes = op_ == "ReduceL1";
    const bool extreme = op_ == "ReduceMax" || op_ == "ReduceMin";
    const double sign = op_ == "ReduceMin" ? -1 : 1;
    std::vector<double> totals(static_cast<std::size_t>(numel()), extreme ? -sign * HUGE_VAL : 0);
    BroadcastCursor cursor(kept_, base()->shape(), 0);
    const std::int64_t step = elements_per_read(*base());
    TensorPtr staged;
    for (std::int64_t first = 0; first < base()->numel(); first += chunk_elements) {
      poll_cancellation();
      const std::int64_t left = base()->numel() - first;
      if (first % step == 0) staged = chunk_of(*base(), first, std::min(step, left));
      for (const double x : sliced(staged, 0, first % step, std::min(chunk_elements, left), 1)->reals()) {
        double& total = totals[static_cast<std::size_t>(cursor.next())];
        if (extreme) {
          if (sign * x > sign * total || std::isnan(x)) total = x;
        } else if (squares) {
          total += x * x;
        } else {
          total += magnitudes ? std::abs(x) : x;
        }
      }
    }
    const std::int64_t members = base()->numel() / numel();
    for (double& total : totals) {
      if (op_ == "ReduceMean") total /= static_cast<double>(members);
      if (op_ == "ReduceL2") total = std::sqrt(total);
    }
    return totals;
  }

  std::string op_;
  Shape kept_;
  mutable std::mutex computing_;
  mutable TensorPtr result_;
};

TensorPtr reduced_lazily(const Node& node, const TensorPtr& input, const Shape& shape) {
  const auto along = reduced_axes(node);
  if (!along || !is_floating(input->dtype()) || is_float8(input->dtype()) || input->numel() == 0 ||
      count_elements(shape) > most_held_elements) {
    return nullptr;
  }
  Shape kept = input->shape();
  for (std::size_t axis = 0; axis < kept.size(); ++axis) kept[axis] = (*along)[axis] ? 1 : kept[axis];
  return std::make_shared<Reduced>(node.op, input, std::move(kept), shape);
}

TensorPtr elementwise_lazily(const Node& node, const std::vector<TensorPtr>& inputs, const Shape& shape) {
  const std::int64_t count = count_elements(shape);
  for (const TensorPtr& input : inputs) {
    if (input && input->numel() < count && input->numel() > most_held_elements) return nullptr;
  }
  // On integers these have no result for some elements.
  if (!is_floating(inputs[0]->dtype()) && (node.is("Div") || node.is("Mod") || node.is("Pow"))) return nullptr;
  // Whether it can be evaluated depends on nothing else, so zeros tell that without a look at the weights.
  std::vector<TensorPtr> zeros;
  for (const TensorPtr& input : inputs) {
    const std::size_t width = input ? static_cast<std::size_t>(bytes_of(input->dtype())) : 0;
    zeros.push_back(input ? tensor_of_bytes(input->dtype(), {1}, std::vector<std::byte>(width)) : nullptr);
  }
  if (count == 0 || !Elementwise(node, zeros, {1}).chunk(zeros, 0, 0, 1)) return nullptr;
  return std::make_shared<Elementwise>(node, inputs, shape);
}

}  // namespace

TensorPtr evaluate_lazily(const Node& node, const std::vector<TensorPtr>& inputs) {
  if (!node.domain.empty() || node.outputs.size() != 1 || inputs.empty() || !inputs[0]) return nullptr;
  const Type& type = node.outputs[0]->type;
  const std::optional<Shape> shape = type.dims && !type.sequence ? static_sizes(*type.dims) : std::nullopt;
  if (!shape) return nullptr;
  // Where ONNX leaves a cast undefined, this gives what PyTorch does.
  if (node.is("Cast")) return is_integer(type.dtype) ? converted(inputs[0], type.dtype) : nullptr;
  if (Reduced::handles(node.op)) return reduced_lazily(node, inputs[0], *shape);
  const bool is_elementwise = is_unary(node) || is_broadcasting(node);
  return is_elementwise && is_deterministic(node) ? elementwise_lazily(node, inputs, *shape) : nullptr;
}

}  // namespace opweave::impl
