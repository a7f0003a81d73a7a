// A planned model as ONNX's protobuf messages.
#pragma once

#include "exporter/write/content.hpp"
#include "exporter/write/plan.hpp"

namespace opweave::impl {

struct Encoded {
  Content model;
  Content data;
};

/// Shape inference cannot read external data, so sizes, axes and the like stay in the model. Split may have as many
/// sizes as a graph has nodes.
inline bool can_be_external(const Tensor& tensor) {
  const bool may_be_sizes = tensor.dtype() == i64 && tensor.shape().size() <= 1;
  return tensor.byte_count() > (may_be_sizes ? 8 << 20 : 1024);
}

/// With a `data_name`, all but small weights go to `data`, and the model refers to a file of that name.
Encoded encode(const Plan& plan, const std::string& data_name);

}  // namespace opweave::impl
