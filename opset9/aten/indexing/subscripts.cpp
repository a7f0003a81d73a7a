// Subscripts with tensors: x[rows, :, mask], to read and to write.
#include "plugins/common/moving.hpp"

namespace opweave::opset9::subscripts_rules {
namespace {

using namespace common;

using Indices = std::vector<std::optional<Value>>;

bool is_mask(Value index) { return index.dtype() == boolean || index.dtype() == u8; }

/// A subscript with its masks turned into numbers. `x` is reshaped so that each index has one axis.
class Subscript {
 public:
  Subscript(Context& cx, Value x, const Indices& indices) : cx_(cx), x_(x) {
    std::int64_t axis = 0;
    for (const auto& index : indices) {
      if (index) add(*index, axis);
      ++axis;
    }
  }

  [[nodiscard]] Value read() const {
    if (axes_.empty()) return x_;
    if (axes_.size() == 1) return read_axis(x_, 0, indices_[0]);
    if (is_grid()) return read_grid();
    const Value result = cx_.op("GatherND", {weave::permute(cx_, x_, indexed_first()), coordinates(indices_)});
    return weave::permute(cx_, result, result_order());
  }

  /// The result has the shape of the reshaped `x`.
  [[nodiscard]] Value write(Value values, std::string_view reduction) const {
    if (axes_.empty()) decline("needs at least one index");
    Values places = indices_;
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (!from_mask_[i]) places[i] = weave::wrap_indices(cx_, places[i], x_.size(axes_[i]));
    }
    if (places.size() == 1 && places[0].rank() == 1 && axes_[0] > 0) {
      return put_slices(cx_, x_, axes_[0], places[0], values, reduction);
    }
    const Value table = weave::permute(cx_, x_, indexed_first());
    const Sizes written = joined(shape_, part(table.shape(), std::ssize(axes_)));
    const Ints order = result_order();
    Sizes selected;
    for (const std::int64_t axis : order) selected.push_back(written[axis]);
    const Value updates = weave::permute(cx_, fit(cx_, values, selected), inverse_of(order));
    return weave::permute(cx_, weave::scatter_nd(cx_, table, coordinates(places), updates, reduction),
                          inverse_of(indexed_first()));
  }

 private:
  void add(Value index, std::int64_t axis) {
    from_mask_.push_back(is_mask(index));
    if (is_mask(index)) {
      // The axes under a mask merge into one. A mask of rank 0 thus makes a new axis of size 1.
      const Sizes shape = x_.shape();
      const std::int64_t end = axis + index.rank();
      x_ = weave::reshape(cx_, x_, joined(part(shape, 0, axis), {product(part(shape, axis, end))}, part(shape, end)));
      index = nonzero_positions(cx_, index);
    }
    axes_.push_back(axis_of(axis, x_.rank()));
    indices_.push_back(index);
    shape_ = broadcast(shape_, index.shape());
  }

  [[nodiscard]] Value read_axis(Value x, std::size_t which, Value index) const {
    return from_mask_[which] ? pick(cx_, x, axes_[which], index) : weave::take(cx_, x, axes_[which], index);
  }

  [[nodiscard]] bool is_adjacent() const { return axes_.back() - axes_.front() + 1 == std::ssize(axes_); }

  /// Whether each index varies along axes of its own, and in order, as in x[rows[:, None], columns].
  [[nodiscard]] bool is_grid() const {
    std::int64_t last = -std::ssize(shape_) - 1;
    for (const Value& index : indices_) {
      for (std::int64_t axis = -index.rank(); axis < 0; ++axis) {
        if (index.size(axis).is(1)) continue;
        if (axis <= last) return false;
        last = axis;
      }
    }
    return is_adjacent();
  }

  [[nodiscard]] Value read_grid() const {
    Value result = x_;
    for (std::size_t i = 0; i < axes_.size(); ++i) result = read_axis(result, i, flatten(cx_, indices_[i]));
    const Sizes shape = x_.shape();
    return weave::reshape(cx_, result, joined(part(shape, 0, axes_.front()), shape_, part(shape, axes_.back() + 1)));
  }

  [[nodiscard]] Ints indexed_first() const { return order_moving(x_.rank(), axes_, count_up(0, std::ssize(axes_))); }

  /// ONNX puts the axes of the indices first. PyTorch does so only if other axes stand between the indexed ones.
  [[nodiscard]] Ints result_order() const {
    const std::int64_t place = is_adjacent() ? axes_.front() : 0;
    const std::int64_t count = std::ssize(shape_);
    return order_moving(x_.rank() - std::ssize(axes_) + count, count_up(0, count), count_up(place, place + count));
  }

  [[nodiscard]] Value coordinates(Values indices) const {
    for (Value& index : indices) index = weave::unsqueeze(cx_, fit(cx_, cx_.cast(index, i64), shape_), {-1});
    return weave::concat(cx_, indices, -1);
  }

  Context& cx_;
  Value x_;
  Ints axes_;
  Values indices_;
  std::vector<bool> from_mask_;
  Sizes shape_;  ///< what the indices broadcast to
};

Value index(Context& cx, Value x, const Indices& indices) { return Subscript(cx, x, indices).read(); }

/// x[mask] = values is a Where if every chosen place gets the same values. Otherwise the result is left out.
Value put_by_where(Context& cx, Value x, const Indices& indices, Value values) {
  const auto given = [](const std::optional<Value>& index) { return index.has_value(); };
  if (std::ranges::count_if(indices, given) != 1) return {};
  const auto mask = std::ranges::find_if(indices, given);
  if (!is_mask(**mask)) return {};
  const std::int64_t trailing = x.rank() - (mask - indices.begin()) - (*mask)->rank();
  const std::int64_t leading = std::max<std::int64_t>(values.rank() - trailing, 0);
  if (!product(part(values.shape(), 0, leading)).is(1)) return {};
  const Value chosen = weave::unsqueeze(cx, cx.cast(**mask, boolean), count_up(-trailing, 0));
  return cx.assume_shape(where(chosen, weave::squeeze(cx, values, count_up(0, leading)), x), x.shape());
}

Value index_put(Context& cx, Value x, const Indices& indices, Value values, bool accumulate) {
  values = cx.cast(values, x.dtype());
  if (const Value chosen = accumulate ? Value() : put_by_where(cx, x, indices, values)) return chosen;
  return weave::reshape(cx, Subscript(cx, x, indices).write(values, accumulate ? "add" : "none"), x.shape());
}

/// Indices that a mask rules out may be anything, so they are clamped.
Indices in_range(Value x, Indices indices) {
  for (std::int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    if (!indices[axis]) continue;
    const Value index = x.context().cast(*indices[axis], i64);
    indices[axis] = where(index < -x.size(axis), 0, where(index < x.size(axis), index, x.size(axis) - 1));
  }
  return indices;
}

Value masked_index(Context& cx, Value x, Value mask, const Indices& indices, const Scalar& fill) {
  if (x.numel().is(0)) decline("needs a tensor with elements");
  return where(cx.cast(mask, boolean), index(cx, x, in_range(x, indices)), cx.tensor(fill, x.dtype()));
}

Value masked_accumulate(Context& cx, Value x, Value mask, const Indices& indices, Value values) {
  if (x.numel().is(0)) return x;
  return index_put(cx, x, in_range(x, indices), where(cx.cast(mask, boolean), values, 0), true);
}

}  // namespace

void add_to(Pack& pack) {
  for (const char* schema : {"aten::index.Tensor(Tensor self, Tensor?[] indices) -> Tensor",
                             "aten::index.Tensor_hacked_twin(Tensor self, Tensor[] indices) -> Tensor",
                             "aten::_unsafe_index.Tensor(Tensor self, Tensor?[] indices) -> Tensor",
                             "aten::_unsafe_index.Tensor_hacked_twin(Tensor self, Tensor[] indices) -> Tensor"}) {
    moves(pack, schema, index);
  }
  for (const char* schema :
       {"aten::index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
        "aten::index_put.hacked_twin(Tensor self, Tensor[] indices, Tensor values, bool accumulate=False) -> Tensor",
        "aten::_unsafe_index_put(Tensor self, Tensor?[] indices, Tensor values, bool accumulate=False) -> Tensor",
        "aten::_unsafe_index_put.hacked_twin(Tensor self, Tensor[] indices, Tensor values, bool accumulate=False) -> "
        "Tensor"}) {
    moves(pack, schema, index_put, {0, 2});
  }
  moves(pack, "aten::_unsafe_masked_index(Tensor self, Tensor mask, Tensor?[] indices, Scalar fill) -> Tensor",
        masked_index, {0, 3});
  moves(
      pack,
      "aten::_unsafe_masked_index_put_accumulate(Tensor self, Tensor mask, Tensor?[] indices, Tensor values) -> Tensor",
      masked_accumulate, {0, 3});
}

}  // namespace opweave::opset9::subscripts_rules
