# NVIDIA TensorRT. Not expressed here: zero points must be 0, TopK's k must be below 3840, and uint8 is only for
# inputs and outputs. Later releases take more, opsets up to 25 from release 11.
source: docs/operators.md of onnx-tensorrt
version: "10.0"
tested: false
extends: onnxruntime
opsets: 9-20
deny: [
  AffineGrid, Bernoulli, BitShift, BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor, BlackmanWindow, CenterCropPad, Col2Im,
  Compress, ConcatFromSequence, ConvInteger, DFT, Det, DynamicQuantizeLinear, HammingWindow, HannWindow, MatMulInteger,
  MaxRoiPool, MaxUnpool, MelWeightMatrix, Multinomial, NegativeLogLikelihoodLoss, QLinearConv, QLinearMatMul, STFT,
  SequenceAt, SequenceConstruct, SequenceEmpty, SequenceErase, SequenceInsert, SequenceLength, SequenceMap,
  SoftmaxCrossEntropyLoss, SplitToSequence, Unique,

  AveragePool dilations!=1,
  CumSum axis=computed,
  GridSample rank=5-,
  LayerNormalization Mean!=absent,
  LpPool dilations!=1,
  LSTM layout=1,
  MaxPool dilations!=1,
  MaxPool Indices!=absent,
  OneHot depth=computed,
  Resize antialias=1,
  Resize coordinate_transformation_mode=half_pixel_symmetric|tf_crop_and_resize,
  Resize mode=cubic,
  ScatterND reduction!=none,
  TopK sorted=0,
  # Keeps bools from being widened to uint8 inside the model.
  Where T=u8,
]
