#include "ir/onnx/traits.hpp"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "support/text.hpp"

namespace opweave::impl {
namespace {

struct TraitRow {
  Trait trait;
  std::string_view operators;
};

constexpr auto trait_table = std::to_array<TraitRow>({
    {Trait::unary,
     "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Cast Ceil Celu Clip Cos Cosh Elu Erf Exp Floor Gelu HardSigmoid "
     "HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg Not Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin "
     "Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"},
    {Trait::broadcasting,
     "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min "
     "Mod Mul Or Pow Sub Sum Where Xor"},
    {Trait::arithmetic, "Add Div Mul Sub"},
    {Trait::reshape, "Flatten Reshape Squeeze Unsqueeze"},
    {Trait::rearranges, "Expand Gather Slice Split Tile Transpose"},
    {Trait::selects_elements,
     "Compress Concat Expand Flatten Gather GatherElements GatherND Identity Pad Reshape Scatter Slice Split Squeeze "
     "Tile Transpose Trilu Unsqueeze Where"},
    {Trait::indexed, "Gather GatherElements GatherND Scatter ScatterElements ScatterND"},
    {Trait::one_data_input, "Dropout GridSample PRelu Resize RoiAlign RotaryEmbedding Upsample"},
    {Trait::random, "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike"},
    {Trait::optional_outputs, "Dropout GRU LSTM LayerNormalization MaxPool RNN Unique"},
    {Trait::convolution, "Conv ConvTranspose DeformConv"},
    {Trait::layer_on_last_axis, "Attention Einsum GRU Gemm LSTM LayerNormalization MatMul MatMulInteger RNN"},
    {Trait::product, "Conv ConvTranspose Einsum Gemm MatMul"},
    {Trait::recurrent, "GRU LSTM RNN"},
    {Trait::changes_magnitude, "CumSum Exp Pow ReduceL1 ReduceL2 ReduceProd ReduceSum ReduceSumSquare"},
    {Trait::hides_sign_of_zero, "Abs Conv Exp Gemm MatMul Shape Sigmoid Softmax"},
    {Trait::keeps_small_values,
     "Abs Cast Clip Concat CumSum Expand Gather GatherElements GatherND Neg Pad ReduceMax ReduceMean ReduceMin "
     "ReduceProd ReduceSum Relu Scatter ScatterElements ScatterND Slice Split Tile TopK Transpose"},
    {Trait::keeps_spread,
     "AveragePool BatchNormalization Cast Celu Clip DepthToSpace DequantizeLinear Div Dropout Elu Expand Flatten "
     "Gather GatherElements GatherND Gelu GlobalAveragePool HardSwish InstanceNormalization LeakyRelu MaxPool Mish Neg "
     "PRelu Pad QuantizeLinear RMSNormalization ReduceMax ReduceMean ReduceSum Relu Reshape Resize ScatterElements "
     "ScatterND Selu Slice Split Squeeze Swish Tanh Tile Transpose Unsqueeze Upsample"},
    {Trait::needs_float32, "BitCast DequantizeLinear DynamicQuantizeLinear QuantizeLinear"},
    {Trait::normalizes,
     "Atan Attention BatchNormalization Cos DequantizeLinear Erf Exp GRU HardSigmoid InstanceNormalization LSTM "
     "LayerNormalization Log RMSNormalization Sigmoid Sign Sin Softmax Softsign Tanh"},
    {Trait::part_of_norm,
     "Abs Add Clip Concat Div Expand Gather GatherElements Log Max Min Mul Neg Reciprocal ReduceMean Reshape Sqrt "
     "Squeeze Sub Unsqueeze Where"},
    {Trait::scales, "BatchNormalization Div Mul"},
});

constexpr std::uint32_t bit_of(Trait trait) { return 1U << static_cast<unsigned>(trait); }

}  // namespace

std::vector<std::string_view> operators_with(Trait trait) {
  return split(std::ranges::find(trait_table, trait, &TraitRow::trait)->operators, " ");
}

bool has_trait(std::string_view op, Trait trait) {
  static const auto by_operator = [] {
    std::unordered_map<std::string_view, std::uint32_t> bits;
    for (const TraitRow& row : trait_table) {
      for (const std::string_view name : split(row.operators, " ")) bits[name] |= bit_of(row.trait);
    }
    return bits;
  }();
  const auto found = by_operator.find(op);
  return found != by_operator.end() && (found->second & bit_of(trait)) != 0;
}

bool is_deterministic(const Node& node) {
  // Dropout draws only when its third input says that it is training.
  bool deterministic =
      !node.checks && !has_trait(node.op, Trait::random) && !(node.is("Dropout") && node.input(2) != nullptr);
  for_each_subgraph(node, [&](const Graph& graph) {
    for (const Node* inner : graph.nodes) deterministic = deterministic && is_deterministic(*inner);
  });
  return deterministic;
}

}  // namespace opweave::impl
