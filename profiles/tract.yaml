# The tract inference engine.
source: runs of the yardstick
version: "0.23"
tested: true
extends: onnxruntime
opsets: 9-18
