# Rockchip's RKNN-Toolkit2. Not expressed here: Slice, Softmax, LogSoftmax, Tile and RoiAlign need a batch of 1.
source: RKNNToolKit2 OP Support, and runs in its simulator for the rk3588
version: "2.3.0"
tested: true
extends: onnxruntime
opsets: 12-19
fixed_shapes: true
workarounds: [unsound-fusions]
allow: [
  Add, And, ArgMax, ArgMin, AveragePool, BatchNormalization, Cast, Clip, Concat, Constant, ConstantOfShape, Conv,
  ConvTranspose, Cos, DepthToSpace, DequantizeLinear, Div, Dropout, Elu, Equal, Erf, Exp, Expand, Flatten, Floor, GRU,
  Gather, GatherElements, Gemm, GlobalAveragePool, GlobalMaxPool, Greater, GreaterOrEqual, HardSigmoid, HardSwish,
  Identity, InstanceNormalization, LRN, LSTM, LayerNormalization, LeakyRelu, Less, LessOrEqual, Log, LogSoftmax,
  LpNormalization, MatMul, Max, MaxPool, MaxRoiPool, MaxUnpool, MeanVarianceNormalization, Min, Mish, Mod, Mul, PRelu,
  Pad, Pow, QuantizeLinear, ReduceMax, ReduceMean, ReduceMin, ReduceSum, Relu, Reshape, Resize, ReverseSequence,
  RoiAlign, ScatterND, Shape, Sigmoid, Sin, Size, Slice, Softmax, Softplus, SpaceToDepth, Split, Sqrt, Squeeze, Sub,
  Tanh, Tile, Transpose, Unsqueeze, Where,
]
deny:
  - Resize mode=cubic
  - RoiAlign mode=max
  - AveragePool, MaxPool, Resize rank=5-: the toolkit aborts
  - GRU, LSTM X.shape[1]!=1: the toolkit aborts above a batch of 1
  - MatMul T=i32,i64,u32,u64
  - ReduceMax, ReduceMin T=i8,u8: the toolkit aborts
