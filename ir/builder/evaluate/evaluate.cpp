#include "ir/builder/evaluate/evaluate.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "ir/builder/evaluate/evaluation.hpp"
#include "ir/builder/infer/infer.hpp"

namespace opweave::impl {
namespace evaluation {

std::int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

Integers offsets_of(const Shape& shape, const Shape& strides) {
  if (count_of(shape) == 0) return {};
  Integers offsets{0};
  offsets.reserve(count_of(shape));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::size_t inner = offsets.size();
    for (std::int64_t position = 1; position < shape[axis]; ++position) {
      for (std::size_t i = 0; i < inner; ++i) offsets.push_back(offsets[i] + position * strides[axis]);
    }
  }
  return offsets;
}

Integers broadcast_offsets(const Shape& from, const Shape& to) {
  const Shape own = strides_of(from);
  Shape strides(to.size(), 0);
  for (std::size_t i = 0; i < from.size(); ++i) strides[to.size() - from.size() + i] = from[i] == 1 ? 0 : own[i];
  return offsets_of(to, strides);
}

}  // namespace evaluation

namespace {

evaluation::Evaluator evaluator_of(std::string_view op) {
  static const evaluation::Evaluators table = [] {
    evaluation::Evaluators all;
    evaluation::add_arithmetic(all);
    evaluation::add_movement(all);
    evaluation::add_reductions(all);
    return all;
  }();
  const auto found = table.by_op.find(op);
  return found != table.by_op.end() ? found->second : nullptr;
}

/// The evaluators compute in double and int64, which cannot hold these.
bool is_out_of_reach(DType dtype) { return dtype == u64 || is_float8(dtype); }

/// A copy of a node that reads the given constants, with the sizes of its outputs inferred from them.
class Bound {
 public:
  Bound(const Node& original, const std::vector<TensorPtr>& inputs)
      : values_(inputs.size() + original.outputs.size()), node_{.op = original.op, .attributes = original.attributes} {
    auto next = values_.begin();
    for (const TensorPtr& data : inputs) {
      Value& value = *next++;
      if (data) value = {.type = {data->dtype(), Dims(data->shape().begin(), data->shape().end())}, .data = data};
      node_.inputs.push_back(data ? &value : nullptr);
    }
    for (const Value* output : original.outputs) {
      next->type.dtype = output->type.dtype;
      node_.outputs.push_back(&*next++);
    }
    infer_sizes(node_, symbols_);
  }

  [[nodiscard]] const Node& node() const { return node_; }
  [[nodiscard]] std::optional<Shape> shape(std::size_t output) const {
    const auto& dims = node_.outputs[output]->type.dims;
    return dims ? static_sizes(*dims) : std::nullopt;
  }

 private:
  Symbols symbols_;
  std::vector<Value> values_;
  Node node_;
};

std::vector<TensorPtr> split(const Bound& bound) {
  const Node& node = bound.node();
  const TensorPtr& whole = node.inputs[0]->data;
  const std::size_t axis = axis_of(node, node.integer("axis", 0), whole->shape().size());
  std::vector<TensorPtr> parts;
  std::int64_t start = 0;
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const auto shape = bound.shape(i);
    if (!shape) return {};
    parts.push_back(sliced(whole, static_cast<std::int64_t>(axis), start, (*shape)[axis], 1));
    start += (*shape)[axis];
  }
  return parts;
}

}  // namespace

std::vector<TensorPtr> evaluate(const Node& node, const std::vector<TensorPtr>& inputs, std::int64_t most_elements) {
  const evaluation::Evaluator evaluator = evaluator_of(node.op);
  if (!node.domain.empty() || (evaluator == nullptr && node.op != "Split")) return {};
  const auto bad_input = [](const TensorPtr& input) { return input && is_out_of_reach(input->dtype()); };
  const auto bad_output = [](const Value* output) { return output == nullptr || is_out_of_reach(output->type.dtype); };
  if (std::ranges::any_of(inputs, bad_input) || std::ranges::any_of(node.outputs, bad_output)) return {};
  try {
    const Bound bound(node, inputs);
    if (evaluator == nullptr) return split(bound);
    const auto shape = bound.shape(0);
    if (!shape && node.op != "NonZero" && node.op != "Compress") return {};
    const DType dtype = node.outputs[0]->type.dtype;
    const std::int64_t count = shape ? product({shape->begin(), shape->end()}).value() : 1;
    if (count > most_elements) return {};
    if (count == 0) return {tensor_of_bytes(dtype, *shape, {})};
    TensorPtr result = evaluator({bound.node(), dtype, shape.value_or(Shape{})});
    if (!result) return {};
    return {std::move(result)};
  } catch (const PluginError&) {
    return {};  // These inputs do not fit the node, which may stand in a branch that never runs.
  } catch (const Decline&) {
    return {};
  }
}

}  // namespace opweave::impl
