extends: onnxruntime
source: none
version: "0.1"
tested: false
opsets: 11-13
max_ir: 7
max_rank: 4
fixed_shapes: true
allow: [BatchNormalization, Cast, Conv, Flatten, Gemm, GlobalAveragePool, LeakyRelu, MaxPool, ReduceMean, Softmax]
deny:
  - Einsum
  - "* dtype=f64"
  - MaxPool dilations!=1
  - Pad rank=6- opset=11-12
  - Gather indices=negative
  - Resize mode=cubic|linear: the compiler crashes
