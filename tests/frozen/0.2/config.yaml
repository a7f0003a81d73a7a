# For examples/small_cnn.pt2
opset: 13
profile: profile.yaml
plugin_dirs: [.]
pack_options: {frozen_0_2: {floor: 0}}
weights: weights.safetensors
trust_remote_code: false
runtime_checks: true
rename_outputs: {0: scores}
rename_axes: {"scores:0": rows}
state_outputs: true
initializers_as_inputs: false
export_params: true
optimize: true
functions: {head: "my.domain::Head"}
external_data: true
external_data_suffix: _data
reports: [report.sarif]
report_paths: true
print_after: [lower]
calibration: data.npz
verify: true
verify_data: data.npz
verify_libraries: []
verify_rtol: 0.001
verify_atol: 0.0001
verify_cosine: 0.999
keep_failed: true
output: model.onnx
