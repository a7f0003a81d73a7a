# For examples/small_cnn.pt2
quantize: static-int8
calibration: data.npz
pack_options:
  quantize: {exclude: head, block_size: 64, ranges: percentile, percentile: 99.99, activations: int8, per_channel: false}
output: quantized.onnx
