#include "exporter/passes/onnx/workarounds/features.hpp"

#include <algorithm>
#include <cmath>

#include "ir/builder/simplify/simplify.hpp"
#include "ir/legality/conformance.hpp"
#include "ir/onnx/operands.hpp"
#include "ir/onnx/traits.hpp"

namespace opweave::impl::workarounds {
namespace {

/// The first elements of a float constant; none of anything else.
std::vector<double> sample_of(const Value* value) {
  constexpr std::int64_t most_elements = 256;
  if (value == nullptr || !value->is_constant() || !is_floating(value->type.dtype)) return {};
  const std::int64_t count = value->data->numel();
  return sliced(reshaped(value->data, {count}), 0, 0, std::min(count, most_elements), 1)->reals();
}

/// Whether a constant's elements lie together, far from zero.
bool is_offset(const Value* value) {
  constexpr double far = 2;
  const std::vector<double> sample = sample_of(value);
  if (sample.empty()) return false;
  const auto [low, high] = std::ranges::minmax(sample);
  const double distance = std::max(low, -high);
  return std::isinf(low) || distance > std::max(far, high - low);
}

/// Weights of one sign, such as a filter bank's, pass an offset on to every channel.
bool only_averages(const Node& layer) {
  const std::vector<double> weights = sample_of(layer.input(1));
  if (weights.empty() || layer.is("LayerNormalization")) return false;
  const auto [low, high] = std::ranges::minmax(weights);
  return low >= 0 || high <= 0;
}

/// Where the axis of `input` is in `result`, or -1.
std::int64_t follow_axis(const Node& node, const Value& input, std::int64_t axis, const Value& result) {
  if (axis < 0 || input.rank() < 0 || result.rank() < 0) return -1;
  if (node.is("Transpose")) {
    const Shape order = order_of(node);
    return std::ranges::find(order, axis) - order.begin();
  }
  const std::int64_t from_back = axis + result.rank() - input.rank();
  if (is_broadcasting(node) || (input.rank() == result.rank() && !is_reshape(node))) return from_back;
  const Dims& dims = result.type.dims.value();
  const Sym size = input.type.dims.value()[axis];
  for (const std::int64_t place : {from_back, axis, std::ranges::find(dims, size) - dims.begin()}) {
    if (place >= 0 && place < result.rank() && dims[place] == size) return place;
  }
  return is_reshape(node) && axis == input.rank() - 1 ? result.rank() - 1 : -1;
}

}  // namespace

Features::Features(const Model& model) {
  for_each_node(model.main(), [&](const Node& node) {
    for (const Value* result : node.outputs) {
      if (result == nullptr || node.input(0) == nullptr) continue;
      if (const std::optional<Source> source = source_of(node, *result)) sources_.emplace(result, *source);
    }
  });
}

bool Features::spreads(const Value* value, const std::vector<bool>& axes) const {
  const auto found = sources_.find(value);
  if (found == sources_.end()) return false;
  const auto [layer, axis, residual] = found->second;
  return residual || (axis >= 0 && axes.at(axis) && !only_averages(*layer));
}

std::optional<Features::Source> Features::source_of(const Node& node, const Value& result) const {
  const bool embeds = node.is("Gather") && (is_weight(*node.inputs[0]) || is_quantized_weight(*node.inputs[0]));
  if (embeds || !node.domain.empty()) return Source{&node, result.rank() - 1};
  if (has_trait(node.op, Trait::convolution) || has_trait(node.op, Trait::layer_on_last_axis)) {
    if (is_offset(node.input(2))) return std::nullopt;
    return Source{&node, has_trait(node.op, Trait::convolution) ? 1 : result.rank() - 1};
  }
  if (has_trait(node.op, Trait::keeps_spread)) return moved(node, node.inputs[0], result);
  if (node.is("Mul")) return moved(node, node.inputs[has(node.inputs[0]) ? 0 : 1], result);
  // A norm that is written out leaves what it has centred around zero.
  if (node.is("Sub") && made_by(node.inputs[1], "ReduceMean") != nullptr) return Source{&node, -1, true};
  return among(node.op, "Add Concat Sub Where") ? merged(node, result) : std::nullopt;
}

std::optional<Features::Source> Features::moved(const Node& node, const Value* input, const Value& result) const {
  const auto found = sources_.find(input);
  if (found == sources_.end()) return std::nullopt;
  Source source = found->second;
  source.axis = follow_axis(node, *input, source.axis, result);
  return source;
}

std::optional<Features::Source> Features::merged(const Node& node, const Value& result) const {
  const bool sums = node.is("Add") || node.is("Sub");
  const auto operands = std::span(node.inputs).subspan(node.is("Where") ? 1 : 0);
  const auto first = std::ranges::find_if(operands, [&](const Value* operand) { return has(operand); });
  if (first == operands.end()) return std::nullopt;
  Source source = moved(node, *first, result).value();
  for (const Value* operand : operands) {
    if (const Node* expand = made_by(operand, "Expand"); expand != nullptr && !has(operand))
      operand = expand->inputs[0];
    if (operand == *first) continue;
    if (operand->is_constant() ? is_offset(operand) : !sums && !has(operand)) return std::nullopt;
    source.residual |= sums && !operand->is_constant();
  }
  return source;
}

}  // namespace opweave::impl::workarounds
