// Every change to ONNX's operators in opsets 18 to 26, but for those that are blacklisted beside a newer rule.
#include <opweave/pack.hpp>

namespace opweave::opset18::changes {
namespace {

// clang-format off
void add_new_operators(Pack& pack) {
  pack.harmless(since(18), {"BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "CenterCropPad", "Col2Im",
                            "GroupNormalization", "Mish"});
  pack.harmless(since(19), {"DeformConv"});
  pack.harmless(since(20), {"AffineGrid", "Gelu", "ImageDecoder", "RegexFullMatch", "StringConcat", "StringSplit"});
  pack.harmless(since(23), {"Attention", "RMSNormalization", "RotaryEmbedding"});
  pack.harmless(since(24), {"Swish", "TensorScatter"});
  pack.harmless(since(26), {"BitCast", "CumProd"});
}

void add_extended_operators(Pack& pack) {
  // Optional inputs and attributes, and further reductions for the scatters.
  pack.harmless(since(18), {"LpPool", "OptionalGetElement", "OptionalHasElement", "Pad", "Resize", "ScatterElements",
                            "ScatterND"});
  // Split no longer divides evenly unasked, which the check of each node notices.
  pack.harmless(since(18), {"Split"});
  // Float8, and further modes and optional attributes.
  pack.harmless(since(19), {"AveragePool", "Cast", "CastLike", "Constant", "DequantizeLinear", "Equal", "Identity",
                            "If", "Loop", "Pad", "QuantizeLinear", "Reshape", "Resize", "Scan", "Shape", "Size"});
  // Further dtypes.
  pack.harmless(since(20), {"ConstantOfShape", "IsInf", "IsNaN", "ReduceMax", "ReduceMin"});
  // 4-bit integers, and quantization in blocks.
  pack.harmless(since(21), {"Cast", "CastLike", "Constant", "ConstantOfShape", "DequantizeLinear", "Flatten",
                            "Identity", "If", "Loop", "Pad", "QLinearMatMul", "QuantizeLinear", "Reshape", "Scan",
                            "Shape", "Size", "Squeeze", "Transpose", "Unsqueeze"});
  // bfloat16.
  pack.harmless(since(22), {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Bernoulli", "Conv", "ConvTranspose",
                            "Cos", "Cosh", "DeformConv", "Det", "Dropout", "Elu", "EyeLike", "GRU", "GlobalAveragePool",
                            "GlobalLpPool", "GlobalMaxPool", "GridSample", "HardSigmoid", "HardSwish",
                            "InstanceNormalization", "LSTM", "LpNormalization", "LpPool", "MaxRoiPool", "MaxUnpool",
                            "Mish", "Multinomial", "NegativeLogLikelihoodLoss", "RNN", "RandomNormal",
                            "RandomNormalLike", "RandomUniform", "RandomUniformLike", "RoiAlign", "Round", "Selu",
                            "Sin", "Sinh", "Softplus", "Softsign", "Tan", "ThresholdedRelu"});
  // These two now drop a last window that starts in the padding, as runtimes always did.
  pack.harmless(since(22), {"AveragePool", "MaxPool"});
  // Float4, and optional attributes.
  pack.harmless(since(23), {"Cast", "CastLike", "Constant", "ConstantOfShape", "DequantizeLinear", "Flatten",
                            "Identity", "If", "Loop", "Pad", "QuantizeLinear", "Reshape", "Scan", "Shape", "Size",
                            "Squeeze", "Transpose", "Unsqueeze"});
  // Further dtypes and optional inputs. A saturating Cast to the FNUZ types treats infinities differently, but
  // PyTorch's casts do not saturate.
  pack.harmless(since(24), {"Attention", "Cast", "CastLike", "Constant", "ConstantOfShape", "DequantizeLinear",
                            "Flatten", "Identity", "If", "Loop", "Pad", "QuantizeLinear", "Reshape", "Scan", "Shape",
                            "Size", "SplitToSequence", "Squeeze", "TopK", "Transpose", "Unsqueeze"});
  // 2-bit integers.
  pack.harmless(since(25), {"Cast", "CastLike", "Constant", "ConstantOfShape", "DequantizeLinear", "Flatten",
                            "Identity", "If", "Loop", "Pad", "QuantizeLinear", "Reshape", "Scan", "Shape", "Size",
                            "Squeeze", "Transpose", "Unsqueeze"});
}
// clang-format on

}  // namespace

void add_to(Pack& pack) {
  pack.covers(18, 26);
  add_new_operators(pack);
  add_extended_operators(pack);
}

}  // namespace opweave::opset18::changes
