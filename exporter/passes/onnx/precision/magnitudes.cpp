#include "exporter/passes/onnx/precision/magnitudes.hpp"

#include <algorithm>
#include <cmath>

#include "ir/legality/conformance.hpp"
#include "ir/onnx/operands.hpp"
#include "ir/onnx/traits.hpp"
#include "ir/tensors/lazy.hpp"
#include "ir/tensors/scan.hpp"

namespace opweave::impl {
namespace {

using Estimate = std::optional<Magnitude>;

bool is_float(const Value* value) { return value != nullptr && is_floating(value->type.dtype); }

Estimate of_number(double number) {
  if (number == 0 || !std::isfinite(number)) return std::nullopt;
  return Magnitude{std::abs(number), std::abs(number)};
}

Estimate either(const Estimate& a, const Estimate& b) {
  if (!a || !b) return a ? a : b;
  return Magnitude{std::min(a->least, b->least), std::max(a->most, b->most)};
}

/// A tiny term vanishes in a sum. An ordinary one beside a huge one does not, since that may be a mask.
Estimate sum(const Estimate& a, const Estimate& b) {
  if (!a || !b) return a ? a : b;
  return Magnitude{std::clamp(1.0, std::min(a->least, b->least), std::max(a->least, b->least)),
                   std::max(a->most, b->most)};
}

Estimate product(const Estimate& a, const Estimate& b) {
  if (!a || !b) return std::nullopt;
  return Magnitude{a->least * b->least, a->most * b->most};
}

Estimate power(const Estimate& base, double exponent) {
  if (!base) return std::nullopt;
  // Unless it is tiny in places, a divisor counts as its largest, so that a norm's result is ordinary.
  const double least = exponent < 0 && !base->has_tiny() ? base->most : base->least;
  const auto [low, high] = std::minmax({std::pow(least, exponent), std::pow(base->most, exponent)});
  return Magnitude{low, high};
}

Estimate measure(const TensorPtr& tensor) {
  const TensorPtr wide = converted(tensor, f64);
  Estimate all;
  std::vector<double> numbers;
  for (std::int64_t first = 0; first < wide->numel(); first += std::ssize(numbers)) {
    numbers.resize(static_cast<std::size_t>(std::min(staged_elements(*wide), wide->numel() - first)));
    wide->read(first, std::ssize(numbers), std::as_writable_bytes(std::span(numbers)).data());
    for (const double number : numbers) all = either(all, of_number(number));
  }
  return all;
}

Estimate without_noise(const TensorPtr& tensor) {
  constexpr std::int64_t most_measured = 1024;
  if (tensor->numel() > most_measured && !has_finite_above(*converted(tensor, f32), Magnitude::largest_ordinary) &&
      has_finite_above(*converted(tensor, f32), Magnitude::smallest_normal_half)) {
    return Magnitude{};  // as nearly every weight
  }
  Estimate all = measure(tensor);
  if (all) all->least = std::max(all->least, std::min(all->most, 1.0));
  return all;
}

/// A bound of Clip, as an attribute or an input.
std::optional<double> bound_of(const Node& clip, std::string_view attribute, std::size_t input) {
  const auto* number = clip.attribute<float>(attribute);
  return number != nullptr ? *number : only_element(clip.input(input));
}

}  // namespace

Magnitudes::Magnitudes(const Model& model) {
  for (const Value* input : model.main().inputs) {
    if (is_float(input) && input->data) estimates_[input] = either(Magnitude{}, without_noise(input->data));
  }
  walk(model.main());
}

Estimate Magnitudes::of(const Value* value) {
  if (!is_float(value)) return std::nullopt;
  const auto [found, is_new] = estimates_.try_emplace(value, Magnitude{});
  if (is_new && value->is_constant()) found->second = without_noise(value->data);
  return found->second;
}

Estimate Magnitudes::exactly(const Value* value) {
  return is_float(value) && value->is_constant() ? measure(value->data) : of(value);
}

bool Magnitudes::has_epsilon(const Node& node) {
  const auto is_tiny = [](const Estimate& estimate) { return estimate && estimate->is_tiny(); };
  if (has_trait(node.op, Trait::product)) return false;
  if (node.is("Clip") && is_tiny(of_number(real_of(node, "min", 0)))) return true;
  return std::ranges::any_of(
      node.inputs, [&](const Value* input) { return input != nullptr && input->is_constant() && is_tiny(of(input)); });
}

void Magnitudes::walk(const Graph& graph) {
  for (const Node* node : graph.nodes) {
    Estimate result = result_of(*node);
    for_each_subgraph(*node, [&](const Graph& inner) {
      walk(inner);
      for (const Value* output : inner.outputs) result = either(result, of(output));
    });
    bool exceeds = reads_beyond_float16(*node);
    for (const Value* output : node->outputs) {
      if (!is_float(output)) continue;
      estimates_[output] = result;
      exceeds |= result && (result->is_huge() || result->has_tiny());
    }
    if (exceeds) exceeding_.insert(node);
  }
}

bool Magnitudes::reads_beyond_float16(const Node& node) {
  const bool is_layer = has_trait(node.op, Trait::product);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const Estimate operand = has_trait(node.op, Trait::scales) ? exactly(node.inputs[i]) : of(node.inputs[i]);
    if (!operand) continue;
    // A layer sums over its operands, and adds its bias.
    if (operand->is_huge() || (is_layer ? i < 2 && operand->is_tiny() : operand->has_tiny())) return true;
  }
  return false;
}

Estimate Magnitudes::result_of(const Node& node) {
  const std::string& op = node.op;
  const auto operand = [&](std::size_t index) { return of(node.input(index)); };
  if (!node.domain.empty() || has_trait(op, Trait::normalizes)) return Magnitude{};
  if (has_trait(op, Trait::product)) return result_of_layer(node);
  if (among(op, "Clip Max Min")) return result_of_bounding(node);
  if (has_trait(op, Trait::one_data_input)) return operand(0);
  if (op == "Add" || op == "Sub") return sum(operand(0), operand(1));
  if (op == "Mul") return product(exactly(node.inputs[0]), exactly(node.inputs[1]));
  if (op == "Div" && node.inputs[1]->is_constant()) {
    const Estimate divisor = exactly(node.inputs[1]);
    return product(exactly(node.inputs[0]), divisor ? Magnitude{1 / divisor->most, 1 / divisor->least} : Estimate());
  }
  if (op == "Div") return product(exactly(node.inputs[0]), power(operand(1), -1));
  if (op == "Reciprocal") return power(operand(0), -1);
  if (op == "Sqrt") return power(operand(0), 0.5);
  if (op == "Pow") return power(operand(0), only_element(node.inputs[1]).value_or(0));
  if (const auto* value = node.attribute<TensorPtr>("value")) return measure(*value);
  if (std::ranges::none_of(node.inputs, is_float)) return Magnitude{};

  // A tiny constant among the elements, such as an epsilon that replaces zeros, does not make the others tiny.
  Estimate all = sum(of_number(real_of(node, "value", 0)), operand(0));
  for (const Value* input : node.inputs) {
    const bool fills = input != nullptr && input->is_constant();
    all = fills ? sum(all, of(input)) : either(all, of(input));
  }
  return all;
}

Estimate Magnitudes::result_of_layer(const Node& node) {
  const Estimate alpha = of_number(real_of(node, "alpha", 1));
  if (!reads_beyond_float16(node)) return alpha;
  Estimate result = alpha;
  for (std::size_t i = 0; i < std::min<std::size_t>(node.inputs.size(), 2); ++i) {
    const Value* operand = node.inputs[i];
    const Estimate own = exactly(operand);
    // A sum of n terms grows as the root of n, and a square matrix has n * n elements.
    const double growth = operand->is_constant() ? std::pow(static_cast<double>(operand->data->numel()), 0.25) : 1;
    result = product(result, own ? of_number(own->most * growth) : own);
  }
  return sum(result, of(node.input(2)));
}

/// A bound counts only if it pushes values away from zero.
Estimate Magnitudes::result_of_bounding(const Node& node) {
  std::optional<double> low;
  std::optional<double> high;
  Estimate result;
  if (node.is("Clip")) {
    result = of(node.inputs[0]);
    low = bound_of(node, "min", 1);
    high = bound_of(node, "max", 2);
  } else {
    for (const Value* input : node.inputs) {
      const std::optional<double> bound = only_element(input);
      if (bound) (node.is("Max") ? low : high) = bound;
      if (!bound) result = sum(result, of(input));
    }
  }
  if (result && low && high) {
    result->most = std::min(result->most, std::max(std::abs(*low), std::abs(*high)));
    result->least = std::min(result->least, result->most);
  }
  return sum(result, of_number(std::max({low.value_or(0), -high.value_or(0), 0.0})));
}

}  // namespace opweave::impl
