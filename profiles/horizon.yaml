# Horizon's (D-Robotics') toolchain for the RDK X3: what runs on its accelerator or its Arm cores. Not expressed here:
# inputs must have rank 4 and a batch of 1, there may be 32 outputs at most, and a Conv with unequal padding must be
# one that the accelerator takes. NonZero is left out, as its result has no static shape.
source: supported_op_list.md of D-Robotics' rdk_doc, commit 0e03fc3
version: RDK X3
tested: false
extends: onnxruntime
opsets: 10-11
max_ir: 7
fixed_shapes: true
workarounds: [unsound-fusions]
allow:
  - Abs, Acos, Acosh, Asin, Asinh, Atan, Atanh, BatchNormalization, Ceil, Clip, Cos, Cosh, Elu, Exp, Floor, Gemm,
    HardSigmoid, InstanceNormalization, LeakyRelu, Log, LogSoftmax, MatMul, Reciprocal, Relu, Round, Selu, Sigmoid, Sin,
    Sinh, Softmax, Softplus, Softsign, SpaceToDepth, Sqrt, Sum, Tan, Tanh, ThresholdedRelu dtype=f32
  - ArgMax, ArgMin, Constant, MaxRoiPool, RandomUniform, Split T=f32
  - Erf, ReduceLogSum, ReduceLogSumExp T=f32,f64
  - Add, Div, Equal, Greater, Less, Max, Min, Mul, Sub T=f32,i32,i64 rank=0-5
  - And, Or rank=0-5
  - Neg, ReduceL1, ReduceL2, ReduceMax, ReduceMean, ReduceMin, ReduceProd, ReduceSum, ReduceSumSquare, Sign
    T=f32,i32,i64
  - Concat, DequantizeLinear, Dropout, Expand, EyeLike, Flatten, GatherElements, Identity, Not, OneHot, QuantizeLinear,
    RandomUniformLike, Reshape, ReverseSequence, RoiAlign, Shape, Size, Slice, Squeeze, Unsqueeze
  - AveragePool, Conv, ConvTranspose T=f32 rank=4 auto_pad=NOTSET
  - DepthToSpace, GlobalAveragePool, GlobalLpPool, GlobalMaxPool, LRN, PRelu T=f32 rank=4
  - GatherND, ScatterND, Transpose T=f32,i8,i32
  - Cast dtype=bool,f32,f64,i8,i16,i32,i64,u8,u16,u32
  - ConstantOfShape T2=f32,i8,i32
  - CumSum T=f32 T2=i32
  - GRU T=f32 direction=forward
  - Gather T=f32,i8,i32,i64,u8,u32,u64
  - LSTM T=f32 direction=forward X.shape[1]=1
  - LpNormalization T=f32,f64 p=1,2
  - LpPool T=f32,f64 rank=4 auto_pad=NOTSET
  - MaxPool T=f32 rank=4 auto_pad=NOTSET dilations=1 Indices=absent
  - Pad T=f32 rank=4 pads=0- pads[0]=0 pads[1]=0 pads[4]=0 pads[5]=0
  - Pow T=f32,f64,i32,i64 rank=0-5
  - RNN T=f32 direction=forward B=absent sequence_lens=absent initial_h=absent
  - Range T=f32,i16,i32,i64
  - Resize T=f32 rank=4 mode=nearest,linear
    coordinate_transformation_mode=align_corners,asymmetric,half_pixel,pytorch_half_pixel
  - Resize T=f32 rank=4 mode=cubic coordinate_transformation_mode=half_pixel
  - ScatterElements T=f32,i8,i32 Tind=i32
  - Tile T=f32,i32,i64,u32,u64
  - TopK T=f32 opset=10
  - Where T=f32,i64 condition!=broadcast X!=broadcast
  - Where T=f32,i64 condition!=broadcast Y!=broadcast
deny:
  - "* dtype=f16,bf16": it has no 16-bit floats
