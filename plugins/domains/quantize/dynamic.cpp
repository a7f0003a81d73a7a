// The mode dynamic-int8: a linear layer multiplies integers, and finds the range of its input on each run.
#include "job.hpp"

namespace opweave::quantize {
namespace {

/// In the form that runtimes fuse into one kernel.
Value integer_product(Context& cx, Value x, Value levels, Value scales, Value zero_points = {}) {
  const Args input = cx.ops("DynamicQuantizeLinear", 3, {cx.cast(x, f32)});
  const Value rounded = cx.assume_shape(input[0].as<Value>(), x.shape());
  Sizes shape = x.shape();
  shape.back() = levels.size(1);
  const Value sums = cx.assume_shape(cx.op("MatMulInteger", {rounded, levels, input[2], zero_points}), shape);
  return cx.cast(cx.cast(sums, f32) * (input[1].as<Value>() * scales), x.dtype());
}

}  // namespace

void quantize_dynamically(Context& cx, WholeGraph& graph) {
  using Kind = Layer::Kind;
  // Sums of more products may pass the end of int32.
  constexpr std::int64_t most_columns = (std::int64_t{1} << 31) / 255 / 127;
  Job job(cx, graph, [](const Layer& layer) {
    return layer.kind == Kind::linear ? layer.weight->columns <= most_columns
                                      : layer.kind == Kind::embedding && has_long_rows(layer);
  });
  const std::string objection = objection_to(cx, [&] {
    integer_product(cx, trial_operand(cx, f32, {64, 64}), trial_operand(cx, i8, {64, 64}),
                    trial_operand(cx, f32, {64}));
  });
  if (!objection.empty()) job.refuse(objection, "Choose another opset or profile, or the mode static-int8 or int8");

  job.run([&](Context& at_node, const OnnxNode& node) {
    const Layer* layer = job.layers.of(node);
    if (layer == nullptr) return Value();
    const Weight& weight = *layer->weight;
    const Stored& stored = job.store.of(weight, job.integer_format(weight), main_layer_of(weight) != nullptr);
    const auto entries = [&] {
      return at_node.cast(looked_up(at_node, stored, node.inputs[1]), node.outputs[0].dtype());
    };
    const auto product = [&] {
      const Value zero_points = stored.format.is_unsigned ? zero_points_of(at_node, stored) : Value();
      return finish_linear(node, integer_product(at_node, node.inputs[0], stored.levels, stored.scales, zero_points));
    };
    const Value result = layer->kind == Kind::linear ? product() : Job::if_possible(at_node, *layer, entries);
    return job.loss.of_layer(at_node, *layer, node, result);
  });
}

}  // namespace opweave::quantize
