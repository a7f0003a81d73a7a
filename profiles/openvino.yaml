# OpenVINO on the CPU.
source: runs of the yardstick
version: "2026.5"
tested: true
extends: onnxruntime
opsets: 9-21
integer_bits: 32
deny:
  - Add, Mul, Neg, Pow, Sub T=i8,i16,u8,u16: it saturates, where ONNX wraps
  - Cast T1=i8,i16,i32,i64,u8,u16,u32,u64 T2=i8,i16,u8,u16: it saturates, where ONNX wraps
  - Div, Mod T=i32,i64 A!=small: it computes in float32, and is wrong above 2^24
  - DFT T1=f64
  - Det
