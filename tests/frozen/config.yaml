# For examples/small_cnn.pt2
opset: 12
profile: profile.yaml
deny: [Abs]
packs: [torchvision]
plugin_dirs: [.]
disable: [quantized, opset9/aten::gelu]
rules:
  - op: aten::relu
    node: LeakyRelu
    inputs: [self]
    attributes: {alpha: 0.0}
    since: 9
  - op: my_library::leaky
    schema: (Tensor x, float slope=0.25, str mode='plain') -> Tensor
    when: {mode: plain}
    inline: false
    version: 2
    function: |
      <domain: "my.domain", opset_import: ["" : 11]>
      Leaky <slope: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @slope> (x) }
program: model
shapes: {image: [2, 1, 28, 28]}
dtypes: {image: f32}
rename_inputs: {0: pixels}
rename_outputs: {softmax: scores}
cut: [softmax]
expose: [features]
float16: true
keep_float32: [Softmax, inputs, outputs]
int32: true
metadata: {owner: me}
source_lines: true
external_data: false
reports: [report.sarif, report.html]
detailed_report: true
verify: true
verify_data: data.npz
output: model.onnx
