// The onnx library's own inference, for operators that have no handler. It passes symbols on but cannot compute with
// them.
#include <onnx/defs/schema.h>
#include <onnx/defs/shape_inference.h>

#include "ir/builder/infer/inference.hpp"
#include "ir/onnx/protos.hpp"
#include "support/text.hpp"

namespace opweave::impl::infer {
namespace {

constexpr std::int64_t most_elements_shown = 64;

class Context final : public onnx::InferenceContext {
 public:
  explicit Context(const Inference& in) : in_(in), inputs_(in.node.inputs.size()), outputs_(in.node.outputs.size()) {
    for (const Attribute& attribute : in.node.attributes) attributes_[attribute.name] = to_proto(attribute);
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const Value* input = in.node.inputs[i];
      if (input == nullptr) continue;
      write(input->type, inputs_[i]);
      if (input->is_constant() && input->data->numel() <= most_elements_shown) data_[i] = to_proto(input->data);
    }
  }

  const onnx::AttributeProto* getAttribute(const std::string& name) const override {
    const auto found = attributes_.find(name);
    return found != attributes_.end() ? &found->second : nullptr;
  }
  std::size_t getNumInputs() const override { return inputs_.size(); }
  const onnx::TypeProto* getInputType(std::size_t index) const override {
    return in_.node.input(index) != nullptr ? &inputs_[index] : nullptr;
  }
  const onnx::TensorProto* getInputData(std::size_t index) const override {
    const auto found = data_.find(index);
    return found != data_.end() ? &found->second : nullptr;
  }
  std::size_t getNumOutputs() const override { return outputs_.size(); }
  onnx::TypeProto* getOutputType(std::size_t index) override { return &outputs_.at(index); }
  onnx::GraphInferencer* getGraphAttributeInferencer(const std::string& /*name*/) override { return nullptr; }
  const onnx::SparseTensorProto* getInputSparseData(std::size_t /*index*/) const override { return nullptr; }
  const onnx::TensorShapeProto* getSymbolicInput(std::size_t /*index*/) const override { return nullptr; }

  /// Adds what the library found of an output to `type`.
  void read(std::size_t output, Type& type) const {
    const onnx::TypeProto& whole = outputs_[output];
    type.sequence = whole.has_sequence_type();
    const auto& tensor = (type.sequence ? whole.sequence_type().elem_type() : whole).tensor_type();
    if (tensor.elem_type() != 0) type.dtype = static_cast<DType>(tensor.elem_type());
    if (!tensor.has_shape()) return;
    type.dims.emplace();
    for (const auto& dim : tensor.shape().dim()) {
      const auto symbol = symbols_.find(dim.dim_param());
      if (dim.has_dim_value()) {
        type.dims->emplace_back(dim.dim_value());
      } else {
        type.dims->push_back(symbol != symbols_.end() ? symbol->second : in_.unknown());
      }
    }
  }

 private:
  void write(const Type& type, onnx::TypeProto& whole) {
    auto& tensor = *(type.sequence ? *whole.mutable_sequence_type()->mutable_elem_type() : whole).mutable_tensor_type();
    tensor.set_elem_type(static_cast<int>(type.dtype));
    if (!type.dims) return;
    auto& shape = *tensor.mutable_shape();
    for (const Sym size : *type.dims) {
      if (size.known()) {
        shape.add_dim()->set_dim_value(size.value());
      } else {
        shape.add_dim()->set_dim_param(symbols_.emplace(cat(size.expr()->id), size).first->first);
      }
    }
  }

  const Inference& in_;
  std::vector<onnx::TypeProto> inputs_;
  std::vector<onnx::TypeProto> outputs_;
  std::map<std::string, onnx::AttributeProto> attributes_;
  std::map<std::size_t, onnx::TensorProto> data_;
  std::map<std::string, Sym> symbols_;
};

}  // namespace

void ask_onnx(const Inference& in, const onnx::OpSchema& schema) {
  if (!schema.has_type_and_shape_inference_function()) return;
  Context context(in);
  try {
    schema.GetTypeAndShapeInferenceFunction()(context);
  } catch (const std::exception& error) {
    in.fail(cat("is invalid: ", error.what()));
  }
  for (std::size_t i = 0; i < in.node.outputs.size(); ++i) {
    if (in.node.outputs[i] != nullptr) context.read(i, in.type(i));
  }
}

}  // namespace opweave::impl::infer
