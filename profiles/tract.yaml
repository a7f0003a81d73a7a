# The tract inference engine.
source: runs of the yardstick
version: "0.23"
tested: true
extends: onnxruntime
opsets: 9-18
workarounds: [integer-square, max-pool-nan, norm-variance, sigmoid-tail, unsound-fusions]
deny:
  - CumSum T=i64: it fails on the result of a Cast
  - Mod T=f16,f32,f64: it is wrong for some operands
  - Det
  - Loop
  - Cast T2=i64: the result has a type for sizes, which cannot be read from Python
  - Celu alpha!=1: it is off by the factor alpha
  - LogSoftmax, Softplus: it overflows for large values
  - RNN activations=Relu: it computes Tanh
  - MatMul T=i32,i64,u32,u64: it aborts
  - Col2Im
  - Equal T=bool
  - Pow T=i32,i64
