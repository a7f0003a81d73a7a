# onnxruntime on the CPU: the default profile.
source: the kernel table of the CPU execution provider, and models with one node
version: "1.26"
tested: true
opsets: 9-26
deny:
  - Mod T=i64,u64 fmod=1: it goes through f64, and is wrong above 2^53
  - ScatterElements T=f16,bf16 reduction!=none: it fails at run time
  - ScatterND T=f16,bf16 reduction!=none: it fails at run time
  - ScatterElements T=bool reduction=max,min: it fails at run time
  - ScatterND T=bool reduction=max,min: it fails at run time
