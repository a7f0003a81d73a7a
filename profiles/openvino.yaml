# OpenVINO on the CPU.
source: runs of the yardstick
version: "2026.5"
tested: true
extends: onnxruntime
opsets: 9-21
deny:
  - Det
