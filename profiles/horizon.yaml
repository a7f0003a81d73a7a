# Horizon's (D-Robotics') toolchain for the RDK X3. Not expressed here: inputs must have rank 4 and a batch of 1, and
# there may be 32 outputs at most.
source: the D-Robotics toolchain manual
version: RDK X3
tested: false
extends: onnxruntime
opsets: 10-11
max_ir: 7
fixed_shapes: true
deny:
  - NonMaxSuppression
