extends: onnxruntime
integer_bits: 32
interface_only: [u8]
workarounds: [sigmoid-tail]
packs: [frozen_0_2]
pack_options: {frozen_0_2: {floor: 1}}
deny:
  - com.microsoft::*
  - Abs, Neg
  - Pad pads[0]!=0
  - LSTM X.shape[1]!=1
  - Expand shape=data-dependent
