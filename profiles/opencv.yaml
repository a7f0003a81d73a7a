# OpenCV's DNN module, on the CPU.
source: runs of the yardstick
version: "5.1"
tested: true
extends: onnxruntime
opsets: 9-21
fixed_shapes: true
