#include "layers.hpp"

#include <fnmatch.h>

#include <numeric>
#include <ranges>

namespace opweave::quantize {
namespace {

using Kind = Layer::Kind;

constexpr std::int64_t largest_float_table = 1 << 20;

bool is_narrow_float(DType dtype) { return dtype == f32 || dtype == f16 || dtype == bf16; }

/// A weight that several layers read, or that is stored in 16 bits, reaches them through such nodes.
bool passes_weight_on(const OnnxNode& node) {
  return node.op == "Transpose" || (node.op == "Cast" && is_narrow_float(node.outputs[0].dtype()));
}

/// The constant behind `tensor`, and the order in which `tensor` has its axes.
std::pair<Value, Ints> source_of(Context& cx, Value tensor) {
  Ints order(static_cast<std::size_t>(tensor.rank()));
  std::iota(order.begin(), order.end(), 0);
  const Ints reversed(order.rbegin(), order.rend());
  for (OnnxNode node = cx.producer(tensor); passes_weight_on(node); node = cx.producer(tensor)) {
    tensor = node.inputs[0];
    if (node.op != "Transpose") continue;
    const Ints permutation = node.attribute("perm").value_or(reversed);
    for (std::int64_t& axis : order) axis = permutation.at(static_cast<std::size_t>(axis));
  }
  return {cx.is_constant(tensor) && is_narrow_float(tensor.dtype()) ? tensor : Value(), order};
}

std::size_t readers_of(Context& cx, Value tensor) {
  std::size_t count = 0;
  for (const OnnxNode& use : cx.uses(tensor)) count += passes_weight_on(use) ? readers_of(cx, use.outputs[0]) : 1;
  return count;
}

std::optional<Kind> kind_of(const OnnxNode& node) {
  const auto number = [&](const char* name, std::int64_t fallback) { return node.attribute(name).value_or(fallback); };
  if (node.op == "Gather" && number("axis", 0) == 0) return Kind::embedding;
  if (node.op == "Conv" || (node.op == "ConvTranspose" && number("group", 1) == 1)) return Kind::convolution;
  if (node.op == "Gemm" && number("transA", 0) == 0) return Kind::linear;
  if (node.op != "MatMul" || !node.inputs[1].has_rank()) return std::nullopt;
  return node.inputs[1].rank() == 2 ? Kind::linear : Kind::batched;
}

}  // namespace

std::string module_of(Value tensor) { return tensor.context().about(OPW_ABOUT_MODULE_PATH, tensor).as<std::string>(); }

Exclusions::Exclusions(std::string_view list) {
  std::string text(list);
  std::ranges::replace(text, ' ', ',');
  for (const auto name : std::views::split(text, ',')) {
    if (!name.empty()) used_[std::string(name.begin(), name.end())] = false;
  }
}

bool Exclusions::has(std::string_view name) {
  const std::string text(name);
  bool found = false;
  for (auto& [pattern, used] : used_) {
    if (fnmatch(pattern.c_str(), text.c_str(), 0) == 0 || fnmatch((pattern + ".*").c_str(), text.c_str(), 0) == 0)
      found = used = true;
  }
  return found;
}

void Exclusions::require_all_used() const {
  for (const auto& [pattern, used] : used_) {
    if (!used) decline("quantize.exclude names '" + pattern + "', and the model has no such module or weight");
  }
}

Layers::Layers(Context& cx, const WholeGraph& graph, const std::function<bool(const Layer&)>& wanted)
    : cx_(cx), exclusions_(cx.option("exclude").as<std::string_view>()) {
  std::vector<Layer> found;
  std::map<std::int64_t, std::size_t> readers;
  for (const std::vector<OnnxNode>* nodes : {&graph.nodes, &graph.inner_nodes}) {
    for (const OnnxNode& node : *nodes) {
      const bool excluded = excludes(node);
      std::optional<Layer> layer = layer_in(node, nodes == &graph.inner_nodes);
      if (!layer || exclusions_.has(layer->weight->name) || excluded || !wanted(*layer)) continue;
      ++readers[id_of(layer->weight->constant)];
      found.push_back(std::move(*layer));
    }
  }
  exclusions_.require_all_used();
  std::int64_t total = 0;
  for (const auto& [key, weight] : weights_) total += weight.rows * weight.columns;
  for (Layer& each : found) {
    const Weight& weight = *each.weight;
    const std::size_t all_readers = readers_of(cx, weight.constant);
    // The errors of a small table, such as one of positions, reach every token, and it would save next to nothing.
    const bool is_small = weight.rows * weight.columns < std::min(total / 100, largest_float_table);
    if (each.kind == Kind::embedding && is_small && all_readers == 1) continue;
    if (readers.at(id_of(weight.constant)) < all_readers) continue;
    const Layer& layer = layers_.emplace_back(std::move(each));
    weights_.at({id_of(weight.constant), weight.order, weight.rows}).layers.push_back(&layer);
    by_output_[id_of(layer.node.outputs[0])] = &layer;
  }
}

std::optional<Layer> Layers::layer_in(const OnnxNode& node, bool in_subgraph) {
  const std::optional<Kind> kind = kind_of(node);
  if (!kind || !node.inputs[0].has_rank() || !node.inputs[1].has_rank() || !node.outputs[0].has_rank())
    return std::nullopt;
  const Value operand = node.inputs[kind == Kind::embedding ? 0 : 1];
  if (!is_narrow_float(operand.dtype()) || operand.rank() < 2) return std::nullopt;
  auto [constant, order] = source_of(cx_, operand);
  // A constant with no name comes from a rule, as the matrix of a Fourier transform does, and has to stay exact.
  const std::string name = constant ? cx_.about(OPW_ABOUT_NAME, constant).as<std::string>() : "";
  if (name.empty() || constant.numel().is(0)) return std::nullopt;
  // PyTorch's embeddings call their table so. Another is a buffer, such as the angles of a rotary embedding.
  if (kind == Kind::embedding && operand.rank() == 2 && !name.ends_with("weight")) return std::nullopt;

  const bool swaps_axes =
      node.op == "ConvTranspose" || (kind == Kind::linear && node.attribute("transB").value_or(0) == 0);
  if (swaps_axes) std::swap(order[0], order[1]);
  Ints shape;
  for (const std::int64_t axis : order) shape.push_back(*constant.size(axis));
  const std::int64_t count = *constant.numel();
  const std::int64_t rows = kind == Kind::convolution ? shape.front() : count / shape.back();
  const Weight weight{constant, name, order, shape, rows, count / rows, {}};
  const std::string module = module_of(node.outputs[0]);
  return Layer{*kind,
               node,
               module.empty() ? name : module,
               &weights_.try_emplace({id_of(constant), order, rows}, weight).first->second,
               swaps_axes,
               in_subgraph};
}

const Layer* Layers::of(const OnnxNode& node) const {
  const auto found =
      node.outputs.empty() || !node.outputs[0] ? by_output_.end() : by_output_.find(id_of(node.outputs[0]));
  return found != by_output_.end() ? found->second : nullptr;
}

bool Layers::excludes(const OnnxNode& node) {
  return !node.outputs.empty() && node.outputs[0] && exclusions_.has(module_of(node.outputs[0]));
}

}  // namespace opweave::quantize
