#include "ir/onnx/protos.hpp"

namespace opweave::impl {
namespace {

struct AttributeWriter {
  using Proto = onnx::AttributeProto;
  Proto& proto;

  Proto::AttributeType operator()(std::int64_t value) const {
    proto.set_i(value);
    return Proto::INT;
  }
  Proto::AttributeType operator()(float value) const {
    proto.set_f(value);
    return Proto::FLOAT;
  }
  Proto::AttributeType operator()(const std::string& value) const {
    proto.set_s(value);
    return Proto::STRING;
  }
  Proto::AttributeType operator()(const std::vector<std::int64_t>& values) const {
    for (const std::int64_t value : values) proto.add_ints(value);
    return Proto::INTS;
  }
  Proto::AttributeType operator()(const std::vector<float>& values) const {
    for (const float value : values) proto.add_floats(value);
    return Proto::FLOATS;
  }
  Proto::AttributeType operator()(const std::vector<std::string>& values) const {
    for (const std::string& value : values) proto.add_strings(value);
    return Proto::STRINGS;
  }
  Proto::AttributeType operator()(const TensorPtr& value) const {
    *proto.mutable_t() = to_proto(value);
    return Proto::TENSOR;
  }
  Proto::AttributeType operator()(Graph* /*value*/) const { return Proto::GRAPH; }
};

}  // namespace

onnx::TensorProto to_proto(const TensorPtr& tensor) {
  onnx::TensorProto proto;
  proto.set_data_type(static_cast<int>(tensor->dtype()));
  for (const std::int64_t size : tensor->shape()) proto.add_dims(size);
  const auto bytes = packed(tensor)->bytes();
  proto.set_raw_data(bytes.data(), bytes.size());
  return proto;
}

onnx::AttributeProto to_proto(const Attribute& attribute) {
  onnx::AttributeProto proto;
  proto.set_name(attribute.name);
  proto.set_type(std::visit(AttributeWriter{proto}, attribute.value));
  return proto;
}

}  // namespace opweave::impl
