#include "job.hpp"

namespace opweave::quantize {

Job::Job(Context& cx, WholeGraph& graph, const std::function<bool(const Layer&)>& wanted)
    : cx(cx), graph(graph), layers(cx, graph, wanted), store(cx), loss(cx, graph) {
  if (!layers.all().empty()) return;
  decline("the model has no layer that " + cx.option("mode").as<std::string>() +
          " can quantize. Each mode takes linear layers and embeddings, and all but dynamic-int8 take convolutions. "
          "Their weights must be constant floats, which quantize.exclude does not name");
}

void Job::run(const std::function<Value(Context&, const OnnxNode&)>& replace) {
  std::set<const Weight*> quantized;
  graph.rewrite_nodes([&](Context& at_node, const OnnxNode& node) {
    const Value result = node.outputs.size() == 1 && node.outputs[0] ? replace(at_node, node) : Value();
    if (result) loss.replaced(node.outputs[0], result);
    if (const Layer* layer = layers.of(node); result && layer != nullptr) quantized.insert(layer->weight);
    return result;
  });
  if (quantized.empty()) refuse("it takes none of the model's layers in that form", "Choose another opset or profile");
  store.add_metrics(graph, quantized);
  loss.measure();
}

Format Job::integer_format(const Weight& weight) const {
  const Layer* layer = main_layer_of(weight);
  if (layer == nullptr || !cx.about(OPW_ABOUT_WORKAROUND, "int8-overflow").is(1)) return {};
  // onnxruntime may turn a layer's weight into uint8 as it loads the model, and fails if a second layer has it too.
  const auto multiplies = [](const Layer* each) { return each->kind != Layer::Kind::embedding; };
  const auto trial = [&] { cx.op("DequantizeLinear", {trial_operand(cx, u8, {64, 64}), trial_operand(cx, f32, {})}); };
  if (std::ranges::count_if(weight.layers, multiplies) > 1 && objection_to(cx, trial).empty())
    return {.is_unsigned = true};
  return {.pair_distance = layer->kind == Layer::Kind::convolution ? weight.columns / weight.shape[1] : 1};
}

Value Job::if_possible(Context& cx, const Layer& layer, const std::function<Value()>& replace) {
  const std::string objection = objection_to(cx, [&] { replace(); });
  if (objection.empty()) return replace();
  cx.warn("'" + layer.name + "' stays in float: " + objection);
  return {};
}

void Job::refuse(const std::string& objection, const std::string& remedy) const {
  decline("the target cannot hold " + cx.option("mode").as<std::string>() + ": " + objection + ". " + remedy);
}

const Layer* main_layer_of(const Weight& weight) {
  const auto found =
      std::ranges::find_if(weight.layers, [](const Layer* layer) { return layer->kind != Layer::Kind::embedding; });
  return found != weight.layers.end() ? *found : nullptr;
}

Value finish_linear(const OnnxNode& node, Value product) {
  const auto times = [&](Value x, const char* factor) {
    const double number = node.attribute(factor).value_or(1.0);
    return number == 1 ? x : x * number;
  };
  product = times(product, "alpha");
  const bool has_bias = node.inputs.size() > 2 && node.inputs[2] && !node.attribute("beta").is(0);
  return has_bias ? product + times(node.inputs[2], "beta") : product;
}

}  // namespace opweave::quantize
