// Every change to ONNX's operators in opsets 10 to 17, but for those that are blacklisted beside a newer rule.
#include <opweave/pack.hpp>

namespace opweave::opset10::changes {
namespace {

// clang-format off
void add_new_operators(Pack& pack) {
  pack.harmless(since(10), {"ConvInteger", "DequantizeLinear", "IsInf", "MatMulInteger", "Mod", "NonMaxSuppression",
                            "QLinearConv", "QLinearMatMul", "QuantizeLinear", "Resize", "ReverseSequence", "RoiAlign",
                            "StringNormalizer", "ThresholdedRelu"});
  pack.harmless(since(11), {"BitShift", "ConcatFromSequence", "CumSum", "Det", "DynamicQuantizeLinear",
                            "GatherElements", "GatherND", "Range", "Round", "ScatterElements", "ScatterND",
                            "SequenceAt", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert",
                            "SequenceLength", "SplitToSequence", "Unique"});
  pack.harmless(since(12), {"Celu", "Einsum", "GreaterOrEqual", "LessOrEqual", "NegativeLogLikelihoodLoss",
                            "SoftmaxCrossEntropyLoss"});
  pack.harmless(since(14), {"HardSwish", "Trilu"});
  pack.harmless(since(15), {"Bernoulli", "CastLike", "Optional", "OptionalGetElement", "OptionalHasElement"});
  pack.harmless(since(16), {"GridSample"});
  pack.harmless(since(17), {"BlackmanWindow", "DFT", "HammingWindow", "HannWindow", "LayerNormalization",
                            "MelWeightMatrix", "STFT", "SequenceMap"});
}

void add_extended_operators(Pack& pack) {
  // Negative axes and indices, further dtypes, and optional inputs and attributes. A negative index of OneHot was
  // out of range before, so no older rule gives one.
  pack.harmless(since(11), {"ArgMax", "ArgMin", "AveragePool", "Compress", "Concat", "Constant", "Conv", "DepthToSpace",
                            "Equal", "Flatten", "Gather", "Gemm", "Hardmax", "If", "LogSoftmax", "Loop", "LpPool",
                            "MaxPool", "MaxUnpool", "NonMaxSuppression", "OneHot", "ReduceL1", "ReduceL2",
                            "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
                            "ReduceSum", "ReduceSumSquare", "Scan", "Slice", "Softmax", "Split", "Squeeze", "TopK",
                            "Unsqueeze"});
  // Further dtypes and optional attributes.
  pack.harmless(since(12), {"ArgMax", "ArgMin", "Clip", "Constant", "GatherND", "Max", "MaxPool", "Min", "Pow",
                            "ReduceMax", "ReduceMin"});
  // Mostly bfloat16. Erf loses the integers, which the check of each node notices.
  pack.harmless(since(13), {"Abs", "Add", "ArgMax", "ArgMin", "Cast", "Ceil", "Clip", "Concat", "Constant",
                            "DepthToSpace", "DequantizeLinear", "Div", "Dropout", "Equal", "Erf", "Exp", "Expand",
                            "Flatten", "Floor", "Gather", "GatherElements", "GatherND", "Gemm", "Greater", "Identity",
                            "If", "IsNaN", "LRN", "Less", "Log", "Loop", "MatMul", "Max", "Mean",
                            "MeanVarianceNormalization", "Min", "Mod", "Mul", "Neg", "NegativeLogLikelihoodLoss",
                            "NonZero", "Pad", "Pow", "QuantizeLinear", "Reciprocal", "ReduceL1", "ReduceL2",
                            "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
                            "ReduceSumSquare", "Relu", "Reshape", "ScatterElements", "ScatterND", "Shape",
                            "Sigmoid", "Sign", "Size", "Slice", "SoftmaxCrossEntropyLoss", "SpaceToDepth", "Sqrt",
                            "Sub", "Sum", "Tanh", "Tile", "Transpose"});
  // Further dtypes, and attributes whose defaults keep the old meaning.
  pack.harmless(since(14), {"Add", "CumSum", "Div", "GRU", "Identity", "LSTM", "Mul", "RNN", "Relu", "Reshape", "Sub"});
  // BatchNormalization's outputs for training change; rules emit it for inference only.
  pack.harmless(since(14), {"BatchNormalization"});
  // Further dtypes, and a range for Shape.
  pack.harmless(since(15), {"BatchNormalization", "Pow", "Shape"});
  // Further dtypes, and reductions for the scatters.
  pack.harmless(since(16), {"GreaterOrEqual", "Identity", "If", "LeakyRelu", "LessOrEqual", "Loop", "PRelu", "Scan",
                            "ScatterElements", "ScatterND", "Where"});
}
// clang-format on

}  // namespace

void add_to(Pack& pack) {
  pack.covers(10, 17);
  add_new_operators(pack);
  add_extended_operators(pack);

  pack.blacklist(onnx_op("Hardmax"), since(13), "works along one axis now; older rules expect a flattened input");
  pack.blacklist(onnx_op("RoiAlign"), since(16), "shifts the boxes by half a pixel now, unless it is told not to");
}

}  // namespace opweave::opset10::changes
