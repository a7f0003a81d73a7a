// What a convolution or a product of matrices can take over from its neighbours.
#include <algorithm>
#include <cmath>

#include "exporter/passes/onnx/optimize/optimizer.hpp"
#include "ir/tensors/scan.hpp"

namespace opweave::impl::optimizer {
namespace {

/// x * scale + shift, with one number of each for every channel.
struct Affine {
  std::vector<double> scale;
  std::vector<double> shift;
};

std::vector<Attribute> with(std::vector<Attribute> attributes, Attribute changed) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == changed.name; });
  attributes.push_back(std::move(changed));
  return attributes;
}

/// The layer that computes `value` for this node alone, if its weight and bias are constants.
const Node* layer_of(const RewriteContext& cx, const Value* value) {
  for (const std::string_view op : {"Conv", "ConvTranspose", "Gemm"}) {
    const Node* layer = cx.sole(value, op);
    if (layer == nullptr) continue;
    const Value* bias = layer->input(2);
    const bool plain =
        is_floating(value->type.dtype) && layer->inputs[1]->is_constant() && real_of(*layer, "beta", 1) == 1;
    return plain && value->rank() >= 2 && (*value->type.dims)[1].known() && (bias == nullptr || bias->is_constant())
               ? layer
               : nullptr;
  }
  return nullptr;
}

/// A constant's number for each channel of `result`, if it varies along no other axis and adds none.
std::optional<std::vector<double>> by_channel(const Value& constant, const Dims& result) {
  const auto channels = static_cast<std::size_t>(result[1].value());
  if (!constant.is_constant() || constant.rank() > std::ssize(result)) return std::nullopt;
  if (constant.data->numel() == 1) return std::vector(channels, constant.data->reals().front());
  const std::int64_t axis = constant.rank() - std::ssize(result) + 1;
  if (axis < 0 || constant.data->numel() != result[1] || constant.data->shape()[axis] != result[1]) return std::nullopt;
  return constant.data->reals();
}

std::optional<Affine> affine_of_batch_norm(const Node& norm, std::int64_t channels) {
  if (norm.integer("training_mode", 0) != 0) return std::nullopt;
  for (std::size_t i = 1; i < 5; ++i) {
    if (!norm.inputs[i]->is_constant() || norm.inputs[i]->data->numel() != channels) return std::nullopt;
  }
  Affine affine{norm.inputs[1]->data->reals(), norm.inputs[2]->data->reals()};
  const std::vector<double> mean = norm.inputs[3]->data->reals();
  const std::vector<double> variance = norm.inputs[4]->data->reals();
  for (std::size_t i = 0; i < mean.size(); ++i) {
    affine.scale[i] /= std::sqrt(variance[i] + real_of(norm, "epsilon", 1e-5F));
    affine.shift[i] -= mean[i] * affine.scale[i];
  }
  return affine;
}

/// What the node does to its input at `index`.
std::optional<Affine> affine_of(const Node& node, std::size_t index) {
  const Type& type = node.inputs[index]->type;
  const Dims& dims = type.dims.value();
  if (node.op == "BatchNormalization") return index == 0 ? affine_of_batch_norm(node, dims[1].value()) : std::nullopt;
  // In 16 bits the order of the steps shows, and a scaled weight may leave the range.
  const auto numbers = bytes_of(type.dtype) >= 4 ? by_channel(*node.inputs[1 - index], dims) : std::nullopt;
  if (!numbers) return std::nullopt;
  if (node.op == "Mul") return Affine{*numbers, std::vector(numbers->size(), 0.0)};
  return Affine{std::vector(numbers->size(), 1.0), *numbers};
}

TensorPtr scaled_weight(const Node& layer, const std::vector<double>& scale) {
  const TensorPtr& weight = layer.inputs[1]->data;
  if (layer.op == "Conv") return scaled(weight, 0, scale);
  if (layer.op == "Gemm") return scaled(weight, layer.integer("transB", 0) != 0 ? 0 : 1, scale);
  const std::int64_t groups = layer.integer("group", 1);
  if (groups == 1) return scaled(weight, 1, scale);
  // The weight is [inputs, outputs of a group, ...], so an output channel depends on both of its first axes.
  const Shape& shape = weight->shape();
  std::vector<double> factors;
  for (std::int64_t input = 0; input < shape[0]; ++input) {
    const auto first = scale.begin() + input / (shape[0] / groups) * shape[1];
    factors.insert(factors.end(), first, first + shape[1]);
  }
  const Shape rows{std::ssize(factors), weight->numel() / std::ssize(factors)};
  return reshaped(scaled(reshaped(weight, rows), 0, std::move(factors)), shape);
}

std::string bias_name(const Node& layer) {
  if (layer.input(2) != nullptr) return layer.inputs[2]->name;
  const std::string& weight = layer.inputs[1]->name;
  if (weight.empty()) return {};
  return weight.ends_with("weight") ? weight.substr(0, weight.size() - 6) + "bias" : weight + ".bias";
}

/// In 16 bits, scaled weights must stay in range, and a large shift would cancel against what they have rounded.
bool survives_in_16_bits(const TensorPtr& weight, const std::vector<double>& scale, const std::vector<double>& shift) {
  constexpr double largest_shift = 8;
  constexpr double largest_half = 65504;
  constexpr double least_precise_half = 0x1p-10;  // the weights that are 16 times smaller still have all their digits
  if (std::ranges::any_of(shift, [](double x) { return std::abs(x) > largest_shift; })) return false;
  if (weight->dtype() != f16) return true;
  double least = 1;
  double most = 1;
  for (const double factor : scale) {
    if (factor != 0) least = std::min(least, std::abs(factor));
    most = std::max(most, std::abs(factor));
  }
  const TensorPtr wide = converted(weight, f32);
  return !has_finite_above(*wide, static_cast<float>(largest_half / most)) &&
         has_finite_above(*wide, static_cast<float>(least_precise_half / least));
}

Replacement absorb(const RewriteContext& cx, const Node& layer, const Affine& affine) {
  const auto finite = [](double x) { return std::isfinite(x); };
  const auto all_are = [](const std::vector<double>& numbers, double x) {
    return std::ranges::count(numbers, x) == std::ssize(numbers);
  };
  Value* weight = layer.inputs[1];
  const Value* bias = layer.input(2);
  const bool scales = !all_are(affine.scale, 1);
  // A shared weight would have to be stored twice.
  if (weight->data->numel() == 0 || (scales && cx.uses.of(weight) > 1)) return {};
  if (!std::ranges::all_of(affine.scale, finite) || !std::ranges::all_of(affine.shift, finite)) return {};
  std::vector<double> shift = affine.shift;
  if (bias != nullptr) {
    const auto own = by_channel(*bias, {1, std::ssize(shift)});
    if (!own) return {};
    for (std::size_t i = 0; i < shift.size(); ++i) shift[i] += (*own)[i] * affine.scale[i];
  }
  if (bytes_of(weight->type.dtype) < 4 && !survives_in_16_bits(weight->data, affine.scale, shift)) return {};
  std::vector<Value*> inputs{layer.inputs[0],
                             scales ? cx.constants.add(scaled_weight(layer, affine.scale), weight->name) : weight};
  if (bias != nullptr || !all_are(shift, 0)) {
    inputs.push_back(
        cx.constants.add(tensor_of_reals(weight->type.dtype, {std::ssize(shift)}, shift), bias_name(layer)));
  }
  Replacement fused = cx.propose(layer.op, std::move(inputs), layer.attributes);
  if (fused.node) fused.node->origin = layer.origin;
  return fused;
}

Replacement fuse_affine(const RewriteContext& cx) {
  for (std::size_t index = 0; index < 2; ++index) {
    const Node* layer = layer_of(cx, cx.node.inputs[index]);
    const auto affine = layer != nullptr ? affine_of(cx.node, index) : std::nullopt;
    if (affine) return absorb(cx, *layer, *affine);
  }
  return {};
}

Replacement fuse_padding(const RewriteContext& cx) {
  const Node& conv = cx.node;
  const Node* pad = made_by(conv.inputs[0], "Pad");
  if (pad == nullptr || pad->inputs[0]->rank() < 3 || text_of(conv, "auto_pad", "NOTSET") != "NOTSET") return {};
  const bool zeros = pad->input(2) != nullptr ? only_element(pad->input(2)) == 0.0 : real_of(*pad, "value", 0) == 0;
  const auto symbolic = pads_of(*pad);
  const auto amounts = symbolic ? static_sizes(*symbolic) : std::nullopt;
  if (!zeros || text_of(*pad, "mode", "constant") != "constant" || !amounts) return {};
  const std::size_t rank = amounts->size() / 2;
  Shape pads = list_of(conv, "pads", 2 * (rank - 2), 0);
  auto next = pads.begin();
  for (std::size_t i = 0; i < amounts->size(); ++i) {
    const bool spatial = i % rank >= 2;
    if (spatial ? (*amounts)[i] < 0 : (*amounts)[i] != 0) return {};
    if (spatial) *next++ += (*amounts)[i];
  }
  std::vector<Value*> inputs = conv.inputs;
  inputs[0] = pad->inputs[0];
  return cx.propose("Conv", std::move(inputs), with(conv.attributes, {"pads", pads}));
}

/// The matrix that `value` is the transpose of, or null.
Value* untransposed(const Value* value) {
  const Node* transpose = value->rank() == 2 ? made_by(value, "Transpose") : nullptr;
  return transpose != nullptr && order_of(*transpose).front() == 1 ? transpose->inputs[0] : nullptr;
}

Replacement fuse_transposition(const RewriteContext& cx) {
  const Node& product = cx.node;
  if (product.inputs[0]->rank() != 2 || product.inputs[1]->rank() != 2 || !is_floating(cx.type().dtype)) return {};
  for (std::size_t index = 0; index < 2; ++index) {
    std::vector<Value*> inputs = product.inputs;
    inputs[index] = untransposed(inputs[index]);
    if (inputs[index] == nullptr) continue;
    const std::string flag = index == 0 ? "transA" : "transB";
    return cx.propose("Gemm", std::move(inputs),
                      with(product.attributes, {flag, std::int64_t{product.integer(flag, 0) == 0 ? 1 : 0}}));
  }
  return {};
}

Replacement fuse_bias(const RewriteContext& cx) {
  if (cx.type().dtype != f32 && cx.type().dtype != f64) return {};
  for (std::size_t index = 0; index < 2; ++index) {
    const Value* sum = cx.node.inputs[index];
    Value* bias = cx.node.inputs[1 - index];
    const Node* product = cx.sole(sum, "MatMul");
    if (product == nullptr) product = cx.sole(sum, "Gemm");
    if (product == nullptr || product->inputs.size() != 2 || product->inputs[0]->rank() != 2 ||
        product->inputs[1]->rank() != 2)
      continue;
    // Gemm leaves out its bias when the sum is empty, in some runtimes.
    const auto& weight = product->inputs[1]->type.dims.value();
    if (!bias->is_constant() || bias->rank() != 1 || sum->type != cx.type() || impl::product(weight).lowest() <= 0)
      continue;
    Replacement fused =
        cx.propose("Gemm", {product->inputs[0], product->inputs[1], bias}, with(product->attributes, {"beta", 1.0F}));
    if (fused.node) fused.node->origin = product->origin;
    return fused;
  }
  return {};
}

}  // namespace

Replacement fuse_into_layer(const RewriteContext& cx) {
  const std::string& op = cx.node.op;
  if (op == "Conv") return fuse_padding(cx);
  if (op == "Gemm" || op == "MatMul") return fuse_transposition(cx);
  if (Replacement fused = op == "Add" ? fuse_bias(cx) : Replacement{}) return fused;
  return op == "BatchNormalization" || op == "Mul" || op == "Add" ? fuse_affine(cx) : Replacement{};
}

}  // namespace opweave::impl::optimizer
