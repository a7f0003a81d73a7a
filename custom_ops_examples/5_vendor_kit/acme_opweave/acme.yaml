# What the toolchain accepts. `opweave export MODEL --profile acme` reads this file, and switches the pack on.
opsets: 13
packs: [acme]
allow:
  - com.acme::*
  - Add, Sub, Mul, Div, Max, Min, Relu, HardSigmoid, Softmax
  - And, Not, Equal, Greater, Less, Where, Cast
  - Gemm, MatMul, MaxPool, GlobalAveragePool, ReduceMax, ReduceMean, ReduceSum
  - Concat, Expand, Gather, Range, Reshape, Shape, Slice, Split, Squeeze, Transpose
