// The modes int4 and int8: weights are stored in blocks, each with a scale, and activations stay float.
#include <bit>

#include "job.hpp"

namespace opweave::quantize {
namespace {

using Kind = Layer::Kind;

constexpr std::int64_t usual_block = 32;

class WeightOnly {
 public:
  WeightOnly(Job& job, int bits) : job_(job), bits_(bits), block_(job.cx.option("block_size").as<std::int64_t>()) {
    const bool is_stated = block_ != 0;
    if (!is_stated) block_ = usual_block;
    if (block_ < 16 || block_ > 256 || !std::has_single_bit(static_cast<std::uint64_t>(block_)))
      decline("quantize.block_size is " + std::to_string(block_) + ", and must be 16, 32, 64, 128 or 256");
    Context& cx = job.cx;
    const Value scales = trial_operand(cx, f32, {64, 1});
    packed_ =
        objection_to(cx, [&] {
          const Value levels = trial_operand(cx, u8, {64, 1, block_ * bits / 8});
          cx.call("weave::matmul_in_blocks", {trial_operand(cx, f32, {64, block_}), levels, scales, block_, bits});
        }).empty();
    if (packed_) return;
    const Value levels = trial_operand(cx, bits == 4 ? i4 : i8, {64, block_});
    std::string objection =
        objection_to(cx, [&] { cx.op("DequantizeLinear", {levels, scales}, {{"axis", 1}, {"block_size", block_}}); });
    if (!objection.empty() && bits == 8 && !is_stated) {  // 8 bits lose little with a whole row as one block
      block_ = 0;
      objection =
          objection_to(cx, [&] { cx.op("DequantizeLinear", {levels, trial_operand(cx, f32, {64})}, {{"axis", 0}}); });
    }
    if (!objection.empty())
      job.refuse(objection, "Choose another opset or profile or, for onnxruntime, add --pack microsoft");
  }

  Value replace(Context& cx, const Layer& layer, const OnnxNode& node) {
    const Weight& weight = *layer.weight;
    if (layer.kind == Kind::linear) return finish_linear(node, product(cx, node.inputs[0], weight));
    return Job::if_possible(cx, layer, [&] {
      const DType dtype = node.outputs[0].dtype();
      if (layer.kind == Kind::embedding) return cx.cast(entries(cx, node.inputs[1], weight), dtype);
      Values inputs = node.inputs;
      inputs[1] = cx.cast(dequantized(cx, job_.store.of(weight, {}, layer.swaps_axes)), dtype);
      return repeat_node(cx, inputs);
    });
  }

 private:
  /// Whether it gives a score for each entry of an embedding. Each error in such a layer reaches the output as it is.
  [[nodiscard]] bool is_output_layer(const Weight& weight) const {
    const std::deque<Layer>& all = job_.layers.all();
    const auto last = std::find_if(all.rbegin(), all.rend(),
                                   [](const Layer& layer) { return layer.kind == Kind::linear && !layer.in_subgraph; });
    return last != all.rend() && last->weight == &weight && std::ranges::any_of(all, [&](const Layer& layer) {
             return layer.kind == Kind::embedding && layer.weight->rows == weight.rows;
           });
  }

  [[nodiscard]] Format format_of(const Weight& weight) const {
    constexpr std::int64_t small_table = 1 << 20;  // weights
    const bool is_table = std::ranges::count(weight.layers, Kind::embedding, &Layer::kind) > 0;
    const bool is_tied = is_table && main_layer_of(weight) != nullptr;
    // Gather takes no 4-bit integers.
    const bool is_wide =
        is_table ? is_tied || !packed_ || weight.rows * weight.columns < small_table : is_output_layer(weight);
    return {.bits = is_wide ? 8 : bits_, .block = is_table && !is_tied && !packed_ ? 0 : block_, .packed = packed_};
  }

  Value product(Context& cx, Value x, const Weight& weight) {
    const Stored& stored = job_.store.of(weight, format_of(weight), !packed_);
    if (!packed_) return cx.op("MatMul", {x, cx.cast(dequantized(cx, stored), x.dtype())});
    const Value rows = x.dtype() == bf16 ? cx.cast(x, f32) : x;
    return cx.cast(
        cx.call("weave::matmul_in_blocks", {rows, stored.levels, stored.scales, weight.columns, stored.format.bits}),
        x.dtype());
  }

  Value entries(Context& cx, Value indices, const Weight& weight) {
    const Layer* tied = main_layer_of(weight);
    const Stored& table =
        job_.store.of(weight, format_of(weight), !packed_ && tied != nullptr && tied->kind == Kind::linear);
    if (!packed_) return looked_up(cx, table, indices);
    return cx.call("weave::gather_in_blocks", {indices, table.levels, table.scales, weight.shape, table.format.bits});
  }

  Job& job_;
  int bits_;
  std::int64_t block_;
  /// Whether a pack has operators that compute with packed blocks.
  bool packed_ = false;
};

}  // namespace

void quantize_weights(Context& cx, WholeGraph& graph, int bits) {
  Job job(cx, graph, has_long_rows);
  WeightOnly mode(job, bits);
  job.run([&](Context& at_node, const OnnxNode& node) {
    const Layer* layer = job.layers.of(node);
    return layer != nullptr ? job.loss.of_layer(at_node, *layer, node, mode.replace(at_node, *layer, node)) : Value();
  });
}

}  // namespace opweave::quantize
