// Operators that only move elements. Most come down to a list of offsets into their input.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "ir/builder/evaluate/evaluation.hpp"

namespace opweave::impl::evaluation {
namespace {

/// The elements at `offsets` in `parts` laid end to end. A negative offset gives zero.
TensorPtr picked(Shape shape, const std::vector<TensorPtr>& parts, const Integers& offsets) {
  std::vector<std::byte> source;
  for (const TensorPtr& part : parts) {
    const auto bytes = part->bytes();
    source.insert(source.end(), bytes.begin(), bytes.end());
  }
  const DType dtype = parts.front()->dtype();
  const auto width = static_cast<std::size_t>(bytes_of(dtype));
  std::vector<std::byte> result(offsets.size() * width);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (offsets[i] >= 0) std::memcpy(&result[i * width], &source.at(offsets[i] * width), width);
  }
  return tensor_of_bytes(dtype, std::move(shape), std::move(result));
}

/// The offsets into `shape` of every combination of one position for each axis; -1 if any position is.
Integers product_offsets(const Shape& shape, const std::vector<Integers>& positions) {
  Integers offsets{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Integers longer;
    longer.reserve(offsets.size() * positions[axis].size());
    for (const std::int64_t outer : offsets) {
      for (const std::int64_t at : positions[axis])
        longer.push_back(outer < 0 || at < 0 ? -1 : outer * shape[axis] + at);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

std::vector<Integers> all_positions(const Shape& shape) {
  std::vector<Integers> positions;
  for (const std::int64_t length : shape) {
    Integers& along = positions.emplace_back(length);
    std::iota(along.begin(), along.end(), 0);
  }
  return positions;
}

/// Counts a negative index from the end. False if it is out of range.
bool wrap(std::int64_t& index, std::int64_t length) {
  if (index < 0) index += length;
  return index >= 0 && index < length;
}

TensorPtr slice(const Evaluation& in) {
  TensorPtr result = in.input(0);
  for (const Cut& cut : cuts_of(in.node).value_or(std::vector<Cut>{})) {
    const std::int64_t count = in.shape[cut.axis];
    const std::int64_t first = count > 0 ? cut.first.value().value() : 0;
    result = sliced(result, static_cast<std::int64_t>(cut.axis), first, count, count > 1 ? cut.step : 1);
  }
  return result;
}

TensorPtr concat(const Evaluation& in) {
  std::vector<TensorPtr> parts;
  for (const Value* part : in.node.inputs) parts.push_back(part->data);
  return concatenated(std::move(parts), static_cast<std::int64_t>(in.axis(0, in.shape.size())));
}

TensorPtr measure(const Evaluation& in) { return in.result(static_sizes(in.node.outputs[0]->sizes.value()).value()); }

TensorPtr constant_of_shape(const Evaluation& in) {
  const auto* value = in.node.attribute<TensorPtr>("value");
  const Integers zeros(count_of(in.shape), 0);
  if (value == nullptr) return in.result(zeros);
  return (*value)->numel() == 1 ? picked(in.shape, {*value}, zeros) : nullptr;
}

TensorPtr expand(const Evaluation& in) {
  if (in.input(0)->numel() == count_of(in.shape)) return reshaped(in.input(0), in.shape);
  return picked(in.shape, {in.input(0)}, broadcast_offsets(in.input(0)->shape(), in.shape));
}

TensorPtr tile(const Evaluation& in) {
  const Shape& from = in.input(0)->shape();
  auto positions = all_positions(in.shape);
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    for (std::int64_t& at : positions[axis]) at %= from[axis];
  }
  return picked(in.shape, {in.input(0)}, product_offsets(from, positions));
}

TensorPtr where(const Evaluation& in) {
  const Integers conditions = in.input(0)->integers();
  const Integers asked = broadcast_offsets(in.input(0)->shape(), in.shape);
  const Integers otherwise = broadcast_offsets(in.input(2)->shape(), in.shape);
  Integers offsets = broadcast_offsets(in.input(1)->shape(), in.shape);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (conditions[asked[i]] == 0) offsets[i] = in.input(1)->numel() + otherwise[i];
  }
  return picked(in.shape, {in.input(1), in.input(2)}, offsets);
}

/// Where a position outside an axis reads from; -1 for the constant.
std::int64_t padded_position(std::string_view mode, std::int64_t at, std::int64_t length) {
  if (at >= 0 && at < length) return at;
  if (mode == "constant") return -1;
  if (mode == "edge" || length == 1) return std::clamp<std::int64_t>(at, 0, length - 1);
  const std::int64_t period = mode == "wrap" ? length : 2 * length - 2;
  at = (at % period + period) % period;
  return at < length ? at : period - at;
}

TensorPtr pad(const Evaluation& in) {
  const TensorPtr& data = in.input(0);
  const Integers pads = static_sizes(pads_of(in.node).value()).value();
  const std::string_view mode = text_of(in.node, "mode", "constant");
  const bool crops = std::ranges::any_of(pads, [](std::int64_t amount) { return amount < 0; });
  if (mode != "constant" && (crops || data->numel() == 0)) return nullptr;
  auto positions = all_positions(in.shape);
  for (std::size_t axis = 0; axis < positions.size(); ++axis) {
    for (std::int64_t& at : positions[axis]) at = padded_position(mode, at - pads[axis], data->shape()[axis]);
  }
  Integers offsets = product_offsets(data->shape(), positions);
  std::ranges::replace(offsets, -1, data->numel());
  const TensorPtr fill =
      in.node.input(2) != nullptr ? in.input(2) : tensor_of_reals(in.dtype, {}, Reals{real_of(in.node, "value", 0)});
  return fill->numel() == 1 ? picked(in.shape, {data, fill}, offsets) : nullptr;
}

TensorPtr taken(const TensorPtr& data, std::size_t axis, Integers indices, Shape shape) {
  for (std::int64_t& index : indices) {
    if (!wrap(index, data->shape()[axis])) return nullptr;
  }
  if (indices.size() == 1) return reshaped(sliced(data, static_cast<std::int64_t>(axis), indices[0], 1, 1), shape);
  auto positions = all_positions(data->shape());
  positions[axis] = std::move(indices);
  return picked(std::move(shape), {data}, product_offsets(data->shape(), positions));
}

TensorPtr gather(const Evaluation& in) {
  return taken(in.input(0), in.axis(0, in.input(0)->shape().size()), in.input(1)->integers(), in.shape);
}

TensorPtr compress(const Evaluation& in) {
  const bool flat = in.node.attribute<std::int64_t>("axis") == nullptr;
  const TensorPtr data = flat ? reshaped(in.input(0), {in.input(0)->numel()}) : in.input(0);
  const Integers keep = in.input(1)->integers();
  Integers indices;
  for (std::int64_t i = 0; i < std::ssize(keep); ++i) {
    if (keep[i] != 0) indices.push_back(i);
  }
  Shape shape = data->shape();
  const std::size_t axis = in.axis(0, shape.size());
  shape[axis] = std::ssize(indices);
  return taken(data, axis, std::move(indices), std::move(shape));
}

/// The offsets into the data that GatherElements reads and ScatterElements writes.
std::optional<Integers> element_offsets(const Evaluation& in) {
  const Shape& shape = in.input(0)->shape();
  const Shape& index_shape = in.input(1)->shape();
  const std::size_t axis = in.axis(0, shape.size());
  if (index_shape.size() != shape.size()) return std::nullopt;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (i != axis && index_shape[i] > shape[i]) return std::nullopt;
  }
  Shape strides = strides_of(shape);
  const std::int64_t stride = std::exchange(strides[axis], 0);
  Integers offsets = offsets_of(index_shape, strides);
  Integers indices = in.input(1)->integers();
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (!wrap(indices[i], shape[axis])) return std::nullopt;
    offsets[i] += indices[i] * stride;
  }
  return offsets;
}

/// The same for GatherND and ScatterND.
std::optional<Integers> block_offsets(const Evaluation& in) {
  const Shape& shape = in.input(0)->shape();
  const Shape& index_shape = in.input(1)->shape();
  if (in.node.integer("batch_dims", 0) != 0 || index_shape.empty()) return std::nullopt;
  const auto depth = static_cast<std::size_t>(index_shape.back());
  if (depth == 0 || depth > shape.size()) return std::nullopt;
  const Shape strides = strides_of(shape);
  Integers indices = in.input(1)->integers();
  Integers offsets;
  for (std::size_t row = 0; row < indices.size(); row += depth) {
    std::int64_t start = 0;
    for (std::size_t axis = 0; axis < depth; ++axis) {
      if (!wrap(indices[row + axis], shape[axis])) return std::nullopt;
      start += indices[row + axis] * strides[axis];
    }
    for (std::int64_t i = 0; i < strides[depth - 1]; ++i) offsets.push_back(start + i);
  }
  return offsets;
}

std::optional<Integers> indexed_offsets(const Evaluation& in) {
  return in.node.op.ends_with("ND") ? block_offsets(in) : element_offsets(in);
}

TensorPtr gather_indexed(const Evaluation& in) {
  const auto offsets = indexed_offsets(in);
  return offsets ? picked(in.shape, {in.input(0)}, *offsets) : nullptr;
}

template <class T>
TensorPtr accumulated(const Evaluation& in, const Integers& targets, bool multiply) {
  std::vector<T> values = elements_of<T>(*in.input(0));
  const std::vector<T> updates = elements_of<T>(*in.input(2));
  for (std::size_t i = 0; i < targets.size(); ++i) {
    T& value = values[targets[i]];
    value = multiply ? times(value, updates[i]) : plus(value, updates[i]);
  }
  return in.result(values);
}

TensorPtr scatter(const Evaluation& in) {
  const auto targets = indexed_offsets(in);
  if (!targets || std::ssize(*targets) != in.input(2)->numel()) return nullptr;
  const std::string_view reduction = text_of(in.node, "reduction", "none");
  if (reduction == "add" || reduction == "mul") {
    return is_floating(in.dtype) ? accumulated<double>(in, *targets, reduction == "mul")
                                 : accumulated<std::int64_t>(in, *targets, reduction == "mul");
  }
  if (reduction != "none") return nullptr;
  Integers offsets = offsets_of({in.input(0)->numel()}, {1});
  for (std::int64_t i = 0; i < std::ssize(*targets); ++i) offsets[(*targets)[i]] = in.input(0)->numel() + i;
  return picked(in.shape, {in.input(0), in.input(2)}, offsets);
}

/// For each element of a stack of matrices, its column minus its row.
Integers diagonals_of(const Shape& shape) {
  Shape strides(shape.size(), 0);
  strides[shape.size() - 2] = -1;
  strides.back() = 1;
  return offsets_of(shape, strides);
}

TensorPtr trilu(const Evaluation& in) {
  if (in.shape.size() < 2) return nullptr;
  const std::int64_t k = in.node.input(1) != nullptr ? in.input(1)->integers().at(0) : 0;
  const bool upper = in.node.integer("upper", 1) != 0;
  Integers offsets = diagonals_of(in.shape);
  for (std::int64_t i = 0; i < std::ssize(offsets); ++i)
    offsets[i] = (upper ? offsets[i] >= k : offsets[i] <= k) ? i : -1;
  return picked(in.shape, {in.input(0)}, offsets);
}

TensorPtr eye_like(const Evaluation& in) {
  if (in.shape.size() != 2) return nullptr;
  const std::int64_t k = in.node.integer("k", 0);
  Integers values = diagonals_of(in.shape);
  for (std::int64_t& value : values) value = value == k ? 1 : 0;
  return in.result(values);
}

TensorPtr one_hot(const Evaluation& in) {
  const Integers indices = in.input(0)->integers();
  // What a negative index means depends on the opset.
  if (in.input(2)->numel() != 2 || std::ranges::any_of(indices, [](std::int64_t i) { return i < 0; })) return nullptr;
  const std::size_t axis = in.axis(-1, in.shape.size());
  Shape spread = in.shape;
  spread[axis] = 1;
  Shape along(in.shape.size(), 0);
  along[axis] = 1;
  const Integers sources = broadcast_offsets(spread, in.shape);
  Integers offsets = offsets_of(in.shape, along);
  for (std::size_t i = 0; i < offsets.size(); ++i) offsets[i] = indices[sources[i]] == offsets[i] ? 1 : 0;
  return picked(in.shape, {in.input(2)}, offsets);
}

TensorPtr non_zero(const Evaluation& in) {
  const Shape& shape = in.input(0)->shape();
  if (shape.empty()) return nullptr;
  const Reals values = in.input(0)->reals();
  const Shape strides = strides_of(shape);
  Integers coordinates;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      if (values[i] != 0) coordinates.push_back(i / strides[axis] % shape[axis]);
    }
  }
  return tensor_of_integers(i64, {std::ssize(shape), std::ssize(coordinates) / std::ssize(shape)}, coordinates);
}

}  // namespace

void add_movement(Evaluators& evaluators) {
  evaluators.add({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"},
                 [](const Evaluation& in) { return reshaped(in.input(0), in.shape); });
  evaluators.add({"Transpose"}, [](const Evaluation& in) { return permuted(in.input(0), order_of(in.node)); });
  evaluators.add({"Slice"}, slice);
  evaluators.add({"Concat"}, concat);
  evaluators.add({"Shape", "Size"}, measure);
  evaluators.add({"ConstantOfShape"}, constant_of_shape);
  evaluators.add({"Expand"}, expand);
  evaluators.add({"Tile"}, tile);
  evaluators.add({"Where"}, where);
  evaluators.add({"Pad"}, pad);
  evaluators.add({"Gather"}, gather);
  evaluators.add({"Compress"}, compress);
  evaluators.add({"GatherElements", "GatherND"}, gather_indexed);
  evaluators.add({"Scatter", "ScatterElements", "ScatterND"}, scatter);
  evaluators.add({"Trilu"}, trilu);
  evaluators.add({"EyeLike"}, eye_like);
  evaluators.add({"OneHot"}, one_hot);
  evaluators.add({"NonZero"}, non_zero);
}

}  // namespace opweave::impl::evaluation
