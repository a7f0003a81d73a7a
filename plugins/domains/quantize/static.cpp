// The mode static-int8: pairs of QuantizeLinear and DequantizeLinear, whose scales come from calibration.
#include <cmath>

#include "bias.hpp"
#include "histogram.hpp"
#include "job.hpp"
#include "placement.hpp"

namespace opweave::quantize {
namespace {

using Kind = Layer::Kind;

/// How activations are stored.
struct Scheme {
  std::string_view name;
  DType dtype;
  bool is_symmetric;
};

/// The best first: x86 kernels want unsigned inputs, and a zero point doubles the levels after a Relu.
constexpr std::array<Scheme, 3> schemes{{{"uint8", u8, false}, {"int8", i8, false}, {"int8-symmetric", i8, true}}};

struct Grid {
  float scale;
  std::int64_t zero_point;
};

Value round_trip(Context& cx, Value x, const Grid& grid, DType dtype) {
  const Value scale = cx.constant(f32, {}, &grid.scale);
  const Value zero_point = cx.tensor(grid.zero_point, dtype);
  const Value levels = cx.assume_shape(cx.op("QuantizeLinear", {x, scale, zero_point}), x.shape());
  return cx.assume_shape(cx.op("DequantizeLinear", {levels, scale, zero_point}), x.shape());
}

/// The first that the target takes, unless the options name one.
Scheme choose_scheme(Job& job) {
  const auto wanted = job.cx.option("activations").as<std::string>();
  std::string objection;
  for (const Scheme& scheme : schemes) {
    if (wanted != "auto" && wanted != scheme.name) continue;
    const Grid grid{1, scheme.is_symmetric ? 0 : 1};
    objection =
        objection_to(job.cx, [&] { round_trip(job.cx, trial_operand(job.cx, f32, {64, 64}), grid, scheme.dtype); });
    if (objection.empty()) return scheme;
  }
  if (objection.empty())
    decline("quantize.activations is '" + wanted + "', and must be auto, uint8, int8 or int8-symmetric");
  job.refuse(objection, "Choose another opset or profile");
}

double choose_percentile(Context& cx) {
  const auto method = cx.option("ranges").as<std::string>();
  const auto percentile = cx.option("percentile").as<double>();
  if (method != "percentile" && method != "min-max")
    decline("quantize.ranges is '" + method + "', and must be percentile or min-max");
  if (!(percentile > 50 && percentile <= 100)) decline("quantize.percentile must be above 50, and at most 100");
  return method == "min-max" ? 100 : percentile;
}

/// `values` are the `count`th that are added.
void add_to_means(std::vector<double>& means, std::span<const float> values, int count) {
  means.resize(values.size());
  for (std::size_t i = 0; i < means.size(); ++i) means[i] += (values[i] - means[i]) / count;
}

class Static {
 public:
  explicit Static(Job& job) : job_(job), scheme_(choose_scheme(job)), placement_(job.cx, job.graph, job.layers) {
    Context& cx = job.cx;
    per_channel_ =
        cx.option("per_channel").as<bool>() &&
        objection_to(cx, [&] {
          cx.op("DequantizeLinear", {trial_operand(cx, i8, {64, 64}), trial_operand(cx, f32, {64})}, {{"axis", 0}});
        }).empty();
    calibrate(choose_percentile(cx));
    for (const OnnxNode& node : job.graph.nodes) {
      if (!node.outputs.empty() && node.outputs[0]) inputs_[id_of(node.outputs[0])] = node.inputs;
    }
  }

  Value replace(Context& cx, const OnnxNode& node) {
    const std::int64_t id = id_of(node.outputs[0]);
    const Layer* layer = job_.layers.of(node);
    Value result;
    if (layer != nullptr) {
      result = job_.loss.of_layer(cx, *layer, node, replace_layer(cx, *layer, node));
    } else if (placement_.integer_nodes.contains(id)) {
      Values inputs = node.inputs;
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = rounded_input(cx, node, i);
      result = repeat_node(cx, inputs);
    }
    const auto found = placement_.activations.find(id);
    if (found == placement_.activations.end() || !found->second.is_produced) return result;
    if (!result) result = repeat_node(cx, node.inputs);
    const Value rounded = round_trip(cx, result, grid_of(node.outputs[0]), scheme_.dtype);
    if (found->second.measured.same_as(node.outputs[0])) job_.loss.of_rounding(found->second.layer, result, rounded);
    return rounded;
  }

 private:
  void calibrate(double percentile) {
    std::vector<const Activation*> measured;
    Values tensors;
    for (const auto& [id, activation] : placement_.activations) {
      if (id_of(activation.measured) != id) continue;
      measured.push_back(&activation);
      tensors.push_back(activation.measured);
    }
    if (tensors.empty()) return;
    std::vector<std::vector<double>*> means;
    for (const Layer& layer : job_.layers.all()) {
      const Value of_batch = channel_means(job_.cx, layer);
      if (!of_batch) continue;
      means.push_back(&means_[&layer]);
      tensors.push_back(of_batch);
    }
    std::optional<GraphSession> session = job_.graph.open_session(tensors);
    if (!session) decline("static-int8 needs real inputs: give them with --calibration");
    std::vector<Histogram> histograms(measured.size());
    for (int count = 1; const auto batch = session->next(); ++count) {
      for (std::size_t i = 0; i < histograms.size(); ++i) histograms[i].add((*batch)[i]);
      for (std::size_t i = 0; i < means.size(); ++i) add_to_means(*means[i], (*batch)[histograms.size() + i], count);
    }
    for (std::size_t i = 0; i < histograms.size(); ++i) {
      const Activation& activation = *measured[i];
      if (!histograms[i].is_finite()) {
        decline("during calibration, a tensor at '" + activation.layer +
                "' held NaN or infinity. Check the calibration data and the weights up to that layer, or leave it in "
                "float with --pack-option quantize.exclude=NAME");
      }
      // The rare large values of an output are often the ones that matter, as a detector's scores are.
      grids_[id_of(activation.measured)] =
          grid_for(histograms[i].range(activation.may_clip ? percentile : 100), activation);
    }
  }

  [[nodiscard]] Grid grid_for(Range range, const Activation& activation) const {
    if (range.highest - range.lowest < 0x1p-60F) range = {-1, 1};  // the data says nothing about it
    if (scheme_.is_symmetric) return {std::max(-range.lowest, range.highest) / 127, 0};
    // onnxruntime drops a Relu before a pair whose lowest level is 0, and may then drop the pair unless it has fused
    // it. With one level below 0, the Relu stays.
    const bool is_fused = activation.is_produced && scheme_.dtype == u8;
    if (!is_fused) range.lowest = std::min(range.lowest, -range.highest / 254);
    const float scale = (range.highest / 255) - (range.lowest / 255);
    return {scale, std::lround(-range.lowest / scale) + (scheme_.dtype == i8 ? -128 : 0)};
  }

  [[nodiscard]] const Grid& grid_of(Value original) const {
    return grids_.at(id_of(placement_.activations.at(id_of(original)).measured));
  }

  Value rounded_input(Context& cx, const OnnxNode& node, std::size_t index) const {
    const Value original = inputs_.at(id_of(node.outputs[0]))[index];
    const auto found = placement_.activations.find(id_of(original));
    if (found == placement_.activations.end() || found->second.is_produced) return node.inputs[index];
    return round_trip(cx, node.inputs[index], grid_of(original), scheme_.dtype);
  }

  /// A bias is counted in steps of the input's scale times the weight's, and must fit in 32 bits with room for the sum.
  void adjust_scales(const Weight& weight, std::vector<float>& scales) const {
    for (const Layer* layer : weight.layers) {
      const std::vector<float> bias = layer->kind == Kind::embedding ? std::vector<float>() : bias_of(*layer);
      for (std::size_t row = 0; row < bias.size(); ++row)
        scales[row] = std::max(scales[row], std::abs(bias[row]) / grid_of(layer->node.inputs[0]).scale * 0x1p-28F);
    }
    if (!per_channel_) scales = {std::ranges::max(scales)};
  }

  const Stored& stored(const Weight& weight, bool swaps_axes) {
    if (main_layer_of(weight) == nullptr) return job_.store.of(weight, {}, false);
    return job_.store.of(weight, job_.integer_format(weight), swaps_axes,
                         [&](std::vector<float>& scales) { adjust_scales(weight, scales); });
  }

  Value replace_layer(Context& cx, const Layer& layer, const OnnxNode& node) {
    const Weight& weight = *layer.weight;
    if (layer.kind == Kind::embedding) {
      const Layer* tied = main_layer_of(weight);
      const Stored& table = stored(weight, tied != nullptr && tied->swaps_axes);
      return Job::if_possible(cx, layer, [&] { return looked_up(cx, table, node.inputs[1]); });
    }
    const Stored& levels = stored(weight, layer.swaps_axes);
    // Each layer has zero points of its own, since onnxruntime may change them in place.
    const Value zero_points = zero_points_of(cx, levels);
    Values inputs = node.inputs;
    inputs[0] = rounded_input(cx, node, 0);
    inputs[1] = dequantized(cx, levels, zero_points);
    if (const std::vector<float> bias = corrected_bias(layer, levels, means_[&layer]); !bias.empty()) {
      inputs.resize(3);
      inputs[2] = stored_bias(cx, bias, levels, grid_of(layer.node.inputs[0]).scale);
    }
    return repeat_node(cx, inputs);
  }

  Job& job_;
  Scheme scheme_;
  Placement placement_;
  bool per_channel_ = false;
  std::map<std::int64_t, Grid> grids_;
  /// Of each layer's input channels.
  std::map<const Layer*, std::vector<double>> means_;
  /// Each node's inputs before any was replaced, by its first output.
  std::map<std::int64_t, Values> inputs_;
};

}  // namespace

void quantize_statically(Context& cx, WholeGraph& graph) {
  // A runtime gives out no tensor of a subgraph, so those cannot be calibrated.
  Job job(cx, graph, [](const Layer& layer) {
    if (layer.in_subgraph || layer.node.outputs[0].dtype() != f32 || layer.kind == Kind::batched) return false;
    return layer.kind != Kind::embedding || has_long_rows(layer);
  });
  Static mode(job);
  job.run([&](Context& at_node, const OnnxNode& node) { return mode.replace(at_node, node); });
}

}  // namespace opweave::quantize
