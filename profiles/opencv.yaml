# OpenCV's DNN module, on the CPU.
source: runs of the yardstick
version: "5.1"
tested: true
extends: onnxruntime
opsets: 9-21
fixed_shapes: true
deny:
  - HardSigmoid: a product with it is taken for HardSwish, whatever the other factor
  - InstanceNormalization rank=3: it fails after a convolution
  - ScatterElements reduction!=none: it takes no more updates than there are elements
  - IsNaN: it is wrong for scalars
  - Trilu: it is wrong for some diagonals
  - Loop
  - LogSoftmax, Softplus: it overflows for large values
  - Col2Im
  - Equal T=bool
  - MaxPool Indices!=absent rank=3,5
  - Pad rank=6-
  - Resize rank=3,5
  - Softmax T=f64
