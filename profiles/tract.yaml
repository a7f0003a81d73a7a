# The tract inference engine.
source: runs of the yardstick
version: "0.23"
tested: true
extends: onnxruntime
opsets: 9-18
deny:
  - CumSum T=i64: it fails on the result of a Cast
  - Mod T=f16,f32,f64: it is wrong for some operands
  - Det
  - Loop
