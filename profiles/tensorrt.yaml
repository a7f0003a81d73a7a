# NVIDIA TensorRT. Later releases take more, opsets up to 25 from release 11. It would compute float64 as float32, so
# only a Cast may read that. A plugin's operator needs a line in a profile that extends this one.
source: docs/operators.md, the checkers and the importers of onnx-tensorrt
version: "10.0"
tested: false
extends: onnxruntime
opsets: 9-20
max_rank: 8
interface_only: [u8]
workarounds: [unsound-fusions]
allow:
  - And, Not, Or, Xor
  - Acos, Acosh, Asin, Asinh, Atan, Atanh, Ceil, Celu, Clip, Cos, Cosh, Elu, Erf, Exp, Floor, Gelu, HardSigmoid,
    HardSwish, LeakyRelu, Log, PRelu, Pow, Reciprocal, Relu, Round, Selu, Sigmoid, Sin, Sinh, Softplus, Softsign, Sqrt,
    Tan, Tanh, ThresholdedRelu dtype=f32,f16,bf16
  - Einsum, Gemm, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, GroupNormalization, Hardmax, InstanceNormalization,
    LRN, LogSoftmax, MatMul, MeanVarianceNormalization, RandomNormal, RandomUniform, Scan, Softmax dtype=f32,f16,bf16
  - Abs, Add, ArgMax, ArgMin, DepthToSpace, Div, Max, Mean, Min, Mod, Mul, Neg, Range, Scatter, ScatterElements, Shrink,
    Sign, SpaceToDepth, Sub, Sum dtype=f32,f16,bf16,i32,i64
  - Equal, Greater, GreaterOrEqual, IsNaN, Less, LessOrEqual T=f32,f16,bf16,i32,i64
  - Concat, Constant, Expand, EyeLike, Flatten, Gather, GatherElements, GatherND, Identity, If, Loop, Reshape,
    ReverseSequence, Shape, Size, Split, Tile, Transpose, Trilu, Where dtype=f32,f16,bf16,i32,i64,bool
  - ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
    ReduceSumSquare T=f32,f16,bf16,i32,i64
  - Slice, Squeeze, Unsqueeze T=f32,f16,bf16,i32,i64,bool
  - AveragePool T=f32,f16,bf16 rank=4-5 dilations=1
  - BatchNormalization dtype=f32,f16,bf16 training_mode=0
  - Cast dtype=f32,f16,bf16,i32,i64,bool
  - Cast dtype=f32,f16,u8
  - Cast T1=f64 T2=f32
  - ConstantOfShape T2=f32
  - Conv, ConvTranspose T=f32,f16,bf16 rank=3-5
  - CumSum T=f32,f16,bf16 axis=constant
  - DequantizeLinear x=i8,f8e4m3fn x_zero_point=0,absent
  - Dropout T=f32,f16,bf16 training_mode=0,absent
  - GRU, LSTM, RNN T=f32,f16,bf16 layout=0
  - GridSample dtype=f32,f16 rank=4
  - IsInf T1=f32,f16,bf16
  - LayerNormalization T=f32,f16,bf16 Mean=absent
  - LpNormalization T=f32,f16,bf16 p=1,2
  - LpPool T=f32,f16,bf16 p=1,2 dilations=1
  - MaxPool T=f32,f16,bf16 rank=4-5 dilations=1 Indices=absent
  - Mish, NonZero T=f32,f16
  - NonMaxSuppression
  - OneHot dtype=f32,f16,bf16,i32,i64,bool depth=constant
  - Pad T=f32,f16,bf16,i32,i64 mode=constant,edge,reflect
  - QuantizeLinear x=f32,f16,bf16 y=i8,f8e4m3fn y_zero_point=0,absent
  - RandomNormalLike, RandomUniformLike T2=f32,f16,bf16
  - Resize T=f32,f16,bf16 mode=nearest,linear antialias=0 keep_aspect_ratio_policy=stretch
    coordinate_transformation_mode=align_corners,asymmetric,half_pixel,pytorch_half_pixel
  - RoiAlign T1=f32,f16
  - ScatterND T=f32,f16,bf16,i32,i64 reduction=none
  - TopK T=f32,f16,bf16,i32,i64 sorted=1
  - Upsample T=f32,f16,bf16
deny:
  - GridSample opset=20- mode=linear,cubic: it knows only the older names of these modes, and samples the nearest element
  - Pad, ReduceL1, ReduceL2, ReduceLogSum, ReduceLogSumExp, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum,
    ReduceSumSquare, Slice, Squeeze, Unsqueeze axes=computed
  - TopK K=3840-
  - TopK k=3840-
