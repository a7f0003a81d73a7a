# The Windows ML that is built into Windows 11. For Windows 10, version 2004, add --opset 9.
source: Microsoft's table "ONNX versions and Windows builds"
version: Windows 11
tested: false
extends: onnxruntime
opsets: 9-12
max_ir: 7
