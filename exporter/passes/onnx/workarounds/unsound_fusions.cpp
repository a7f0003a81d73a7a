// Graphs that a runtime's optimizer takes for others, which it then computes. Most get a barrier between the two nodes
// that it would fuse.
#include <algorithm>
#include <unordered_set>

#include "exporter/passes/onnx/workarounds/editor.hpp"
#include "exporter/passes/onnx/workarounds/quantized_operand.hpp"
#include "exporter/passes/onnx/workarounds/written_norm.hpp"
#include "ir/legality/conformance.hpp"

namespace opweave::impl::workarounds {
namespace {

/// Whether a fusion of the node with what computes one of its inputs would be wrong.
using Hazard = bool (*)(const Node& node, std::size_t input);

/// A pool's own padding is not zeros, and may not reach its kernel's size. A convolution pads only its data.
bool takes_over_padding(const Node& node, std::size_t input) {
  if (!node.is("MaxPool") && !node.is("AveragePool") && !(node.is("Conv") && input > 0)) return false;
  const Node* cast = made_by(node.inputs[input], "Cast");
  const Node* pad = made_by(cast != nullptr ? cast->inputs[0] : node.inputs[input], "Pad");
  if (pad == nullptr || text_of(*pad, "mode", "constant") != "constant") return false;
  return (pad->input(2) != nullptr ? only_element(pad->inputs[2]).value_or(0) : real_of(*pad, "value", 0)) == 0;
}

/// A Slice counts negative bounds from the end, and clamps those that a Gather would reject.
bool becomes_slice(const Node& node, std::size_t input) {
  return node.is("Gather") && input == 1 && made_by(node.inputs[1], "Range") != nullptr;
}

/// (1 / a) * b is not b / a in integers.
bool becomes_quotient(const Node& node, std::size_t input) {
  const Node* quotient = node.is("Mul") ? made_by(node.inputs[input], "Div") : nullptr;
  return quotient != nullptr && is_integer(quotient->inputs[0]->type.dtype) && only_element(quotient->inputs[0]) == 1.0;
}

/// The fusion fails on other dtypes, and where it raises the lower bound past the upper.
bool absorbs_relu(const Node& node, std::size_t input) {
  if (!node.is("Clip") || input > 0 || made_by(node.inputs[0], "Relu") == nullptr) return false;
  const DType dtype = node.inputs[0]->type.dtype;
  return (dtype != f32 && dtype != f16) || real_of(node, "max", 0) < 0;
}

bool is_scaling(const Node* node) {
  return node != nullptr && (node->is("Mul") || node->is("Div")) &&
         std::ranges::any_of(node->inputs, [](const Value* input) { return only_element(input).has_value(); });
}

/// A fused factor is a float32, and the fused x * sigmoid(x) has no float64 kernel.
bool loses_float64(const Node& node, std::size_t input) {
  const Value* value = node.inputs[input];
  if (value->type.dtype != f64) return false;
  if (node.is("MatMul")) return is_scaling(value->producer);
  if (node.is("Mul") && made_by(value, "Sigmoid") != nullptr) return true;
  return made_by(value, "MatMul") != nullptr && is_scaling(&node);
}

/// Whether the node is a MatMul that may sum over nothing while its result has elements.
bool may_sum_nothing(const Node* product) {
  if (product == nullptr || !product->is("MatMul") || product->inputs[0]->rank() < 1) return false;
  const Sym inner = product->inputs[0]->type.dims.value().back();
  const Dims result = product->outputs[0]->type.dims.value_or(Dims{});
  const auto is_in_result = [&](Sym symbol) {
    return std::ranges::any_of(result, [&](Sym size) { return std::ranges::count(symbols_in(size), symbol) > 0; });
  };
  return inner.lowest() <= 0 && std::ranges::none_of(symbols_in(inner), is_in_result);
}

/// A product that has taken over a Transpose or a factor leaves such a result unwritten.
bool leaves_result_unwritten(const Node& node, std::size_t input) {
  const Node* before = node.inputs[input]->producer;
  const bool turns = before->is("Transpose") && order_of(*before).back() != node.inputs[input]->rank() - 1;
  return ((turns || is_scaling(before)) && may_sum_nothing(&node)) || (is_scaling(&node) && may_sum_nothing(before));
}

/// Weights that are scaled in float16 may leave its range.
bool scales_half_weights(const Node& node, std::size_t input) {
  const Value* value = node.inputs[input];
  if (value->type.dtype != f16 || value->producer == nullptr || !is_product(*value->producer)) return false;
  return node.is("BatchNormalization") ||
         (node.is("Mul") && value->producer->is("Conv") && node.inputs[1 - input]->is_constant());
}

/// The statistics are folded into the columns of a matrix, even if those are no longer the channels.
bool folds_into_other_axis(const Node& node, std::size_t input) {
  if (!node.is("BatchNormalization") || input > 0) return false;
  const Value* before = before_rearranging(node.inputs[0]);
  return before != node.inputs[0] && made_by(before, "MatMul") != nullptr;
}

/// The fused norm always squares, keeps its axes, and takes the default epsilon for any but a float32 on the right.
bool becomes_other_norm(const Node& node, std::size_t input) {
  const std::optional<WrittenNorm> norm = norm_ending_in(node);
  if (!norm || norm->side != input) return false;
  const Value* epsilon = norm->sum->inputs[1];
  const bool plain = only_element(norm->power->inputs[1]) == 2.0 && norm->mean_square->integer("keepdims", 1) != 0 &&
                     epsilon->type.dtype == f32 && only_element(epsilon) && input == 1;
  return !plain || (norm->centering != nullptr && subtracted_mean(*norm->centering) == nullptr);
}

/// Whether the runtime can compute it as it loads the model.
bool is_foldable(const Value* value, int depth = 12) {
  if (value == nullptr || value->is_constant()) return true;
  return depth > 0 && value->producer != nullptr &&
         std::ranges::all_of(value->producer->inputs,
                             [&](const Value* input) { return is_foldable(input, depth - 1); });
}

/// Where only one operand of a product is quantized, the runtime would quantize the other too.
bool quantizes_other_operand(const Node& node, std::size_t input) {
  if ((!is_product(node) && !node.is("ConvTranspose")) || input > 1) return false;
  const Value* other = node.inputs[1 - input];
  if (dequantizer_of(node.inputs[input]) == nullptr || dequantizer_of(other) != nullptr) return false;
  if (input == 0) return !node.is("MatMul") && is_foldable(other);
  // In a subgraph that fusion does not find the weight, and the model fails to load.
  if (is_from_quantizer(node) && node.outputs[0]->graph->parent == nullptr) return false;
  return node.is("MatMul") ||
         (node.is("Gemm") && (node.integer("transB", 0) == 0 || node.inputs[1]->producer->is("Transpose")));
}

/// Two roundings, to different grids, would become one.
bool merges_grids(const Node& node, std::size_t input) {
  const Node* earlier = node.is("QuantizeLinear") && input == 0 ? dequantizer_of(node.inputs[0]) : nullptr;
  return earlier != nullptr && (earlier->inputs[1] != node.inputs[1] || earlier->input(2) != node.input(2));
}

constexpr std::array<Hazard, 11> hazards{leaves_result_unwritten, takes_over_padding,    becomes_slice,
                                         becomes_quotient,        absorbs_relu,          loses_float64,
                                         scales_half_weights,     folds_into_other_axis, becomes_other_norm,
                                         quantizes_other_operand, merges_grids};

/// A node is dropped if its constant is 0 or 1 as a float32, whatever it is as a float64.
Values without_near_identity(Editor& editor, const Node& node) {
  const bool sums = node.is("Add") || node.is("Sub");
  if ((!sums && !node.is("Mul") && !node.is("Div")) || node.outputs[0]->type.dtype != f64) return {};
  Builder& builder = editor.builder;
  const double neutral = sums ? 0 : 1;
  for (std::size_t side = node.is("Sub") || node.is("Div") ? 1 : 0; side < 2; ++side) {
    const std::optional<double> number = only_element(node.inputs[side]);
    if (!number || *number == neutral || static_cast<float>(*number) != neutral) continue;
    Values inputs = node.inputs;
    if (!node.is("Add")) inputs[side] = builder.op("Neg", {inputs[side]});
    return {sums ? builder.op("Sum", inputs) : builder.op("Neg", {builder.op(node.op, inputs)})};
  }
  return {};
}

/// A size of 0 in a constant shape is mistaken for "keep this size", and an empty operand for a neutral one.
Values as_empty_constant(Editor& editor, const Node& node) {
  if (!among(node.op, "Add Div Expand Mul Reshape Sub")) return {};
  const Type& type = node.outputs[0]->type;
  const std::optional<Shape> shape = type.dims ? static_sizes(*type.dims) : std::nullopt;
  if (!type.dims || std::ranges::count(*type.dims, 0) == 0) return {};
  if (shape) return {editor.builder.constant(tensor_of_bytes(type.dtype, *shape, {}))};
  // Broadcasting is then all that is left of the arithmetic.
  for (std::size_t side = 0; side < 2 && is_broadcasting(node); ++side) {
    if (const Value* operand = node.inputs[side]; operand->is_constant() && operand->data->numel() == 0) {
      Builder& builder = editor.builder;
      return {builder.op("Expand", {node.inputs[side], builder.op("Shape", {node.inputs[1 - side]})})};
    }
  }
  return {};
}

/// A product that has taken over a Transpose reads a vector on its right wrongly, but not a column.
class VectorProducts {
 public:
  Values rewrite(Editor& editor, const Node& node) {
    const bool follows =
        std::ranges::any_of(node.inputs, [&](const Value* input) { return transposed_.contains(input); });
    // The optimizer moves a Transpose past most other nodes.
    if (node.is("Transpose") || (follows && !is_product(node)))
      transposed_.insert(node.outputs.begin(), node.outputs.end());
    if (!follows || !node.is("MatMul") || node.inputs[0]->rank() < 2 || node.inputs[1]->rank() != 1) return {};
    Value* column = editor.builder.op("MatMul", {node.inputs[0], editor.along("Unsqueeze", node.inputs[1], {1})});
    return {editor.along("Squeeze", column, {column->rank() - 1})};
  }

 private:
  std::unordered_set<const Value*> transposed_;
};

}  // namespace

/// x * x is -(x * -x), also where it wraps around.
void avoid_integer_squares(Editor& editor) {
  editor.each_node([&](const Node& node) -> Values {
    Value* x = node.input(0);
    if (!node.is("Mul") || x != node.inputs[1] || !is_integer(x->type.dtype)) return {};
    Builder& builder = editor.builder;
    const auto negated = [&](Value* y) { return builder.op("Sub", {editor.number(0, x->type.dtype), y}); };
    return {negated(builder.op("Mul", {x, negated(x)}))};
  });
}

void prevent_unsound_fusions(Editor& editor) {
  VectorProducts products;
  editor.each_node([&](const Node& node) {
    Values results = products.rewrite(editor, node);
    if (results.empty()) results = without_near_identity(editor, node);
    return results.empty() ? as_empty_constant(editor, node) : results;
  });
  editor.each_node([&](Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const auto threatens = [&](Hazard hazard) { return hazard(node, i); };
      if (node.inputs[i] == nullptr || node.inputs[i]->producer == nullptr) continue;
      if (std::ranges::any_of(hazards, threatens)) node.inputs[i] = editor.barrier(node.inputs[i]);
    }
    return Values{};
  });
}

}  // namespace opweave::impl::workarounds
