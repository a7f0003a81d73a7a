#include "bias.hpp"

#include <cmath>
#include <numeric>
#include <opweave/weave.hpp>

namespace opweave::quantize {
namespace {

Value bias_input(const OnnxNode& node) { return node.inputs.size() > 2 ? node.inputs[2] : Value(); }

}  // namespace

std::vector<float> bias_of(const Layer& layer) {
  const Value bias = bias_input(layer.node);
  if (!bias || !bias.context().is_constant(bias) || bias.rank() != 1 || !bias.size(0).is(layer.weight->rows)) return {};
  std::vector<float> numbers(static_cast<std::size_t>(layer.weight->rows));
  ConstantReader(bias, f32).read(0, std::span(numbers));
  if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); }))
    decline("the bias of '" + layer.name + "' holds NaN or infinity, which no level can stand for");
  return numbers;
}

Value channel_means(Context& cx, const Layer& layer) {
  const OnnxNode& node = layer.node;
  const bool is_plain_gemm =
      node.op == "Gemm" && node.attribute("alpha").value_or(1.0) == 1 && node.attribute("beta").value_or(1.0) == 1;
  if ((node.op != "Conv" && !is_plain_gemm) || (bias_input(node) && bias_of(layer).empty())) return {};
  Ints others(static_cast<std::size_t>(node.inputs[0].rank()));
  std::iota(others.begin(), others.end(), 0);
  others.erase(others.begin() + 1);
  return cx.either([&] { return weave::reduce(cx, "ReduceMean", node.inputs[0], others, false); },
                   [] { return Value(); });
}

std::vector<float> corrected_bias(const Layer& layer, const Stored& weight, const std::vector<double>& means) {
  std::vector<float> bias = bias_of(layer);
  if (means.empty() || !std::ranges::all_of(means, [](double mean) { return std::isfinite(mean); })) return bias;
  const auto kernel = static_cast<std::size_t>(layer.weight->columns / layer.weight->shape[1]);
  std::vector<double> inputs;
  for (const double mean : means) inputs.insert(inputs.end(), kernel, mean);
  const std::vector<double> added = weight.matrix->added_to_products(inputs);
  bias.resize(added.size());
  for (std::size_t row = 0; row < bias.size(); ++row) bias[row] -= static_cast<float>(added[row]);
  return bias;
}

Value stored_bias(Context& cx, const std::vector<float>& bias, const Stored& weight, float input_scale) {
  std::vector<float> scales = weight.known_scales;
  for (float& scale : scales) scale *= input_scale;
  std::vector<std::int32_t> levels;
  for (std::size_t row = 0; row < bias.size(); ++row) {
    const double scale = scales[row % scales.size()];
    levels.push_back(scale == 0 ? 0 : static_cast<std::int32_t>(std::lround(bias[row] / scale)));
  }
  const Ints shape{std::ssize(bias)};
  const auto as_integers = [&] {
    const bool is_shared = scales.size() == 1;
    const Values operands{cx.constant(i32, shape, levels.data()),
                          cx.constant(f32, is_shared ? Ints{} : shape, scales.data())};
    return cx.assume_shape(cx.op("DequantizeLinear", operands, {{"axis", is_shared ? Arg() : Arg(0)}}), shape);
  };
  return cx.either(as_integers, [&] { return cx.constant(f32, shape, bias.data()); });
}

}  // namespace opweave::quantize
