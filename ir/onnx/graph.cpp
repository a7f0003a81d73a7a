#include "ir/onnx/graph.hpp"

#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Longer tensors are data rather than shapes.
constexpr std::int64_t most_sizes = 1024;

}  // namespace

std::string to_text(const Type& type) {
  std::vector<std::string> dims;
  for (const Sym dim : type.dims.value_or(Dims{})) dims.push_back(dim.text());
  const std::string tensor = cat(type.dtype, "[", type.dims ? join(dims, ", ") : "...", "]");
  return type.sequence ? cat("sequence of ", tensor) : tensor;
}

Value* Model::add_value(Type type, Graph* graph) {
  values.push_back({.id = values.size(), .type = std::move(type), .graph = graph});
  return &values.back();
}

Value* Model::add_constant(TensorPtr data, std::string name) {
  Value* value = add_value({data->dtype(), Dims(data->shape().begin(), data->shape().end())}, nullptr);
  value->data = std::move(data);
  value->name = std::move(name);
  return value;
}

std::optional<Dims> sizes_in(const Value* value) {
  if (value == nullptr) return std::nullopt;
  if (value->sizes) return value->sizes;
  if (!value->is_constant() || !is_integer(value->type.dtype) || value->data->numel() > most_sizes) return std::nullopt;
  const std::vector<std::int64_t> numbers = value->data->integers();
  return Dims(numbers.begin(), numbers.end());
}

std::optional<std::vector<std::int64_t>> integers_in(const Node& node, std::string_view attribute, std::size_t input) {
  if (const auto* numbers = node.attribute<std::vector<std::int64_t>>(attribute)) return *numbers;
  const std::optional<Dims> sizes = sizes_in(node.input(input));
  return sizes ? static_sizes(*sizes) : std::nullopt;
}

}  // namespace opweave::impl
