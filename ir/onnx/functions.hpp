// The functions that a model keeps.
#pragma once

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// "domain::Name" of a serialized FunctionProto.
std::string function_name(const std::string& function);
bool has_attribute_defaults(const std::string& function);
void drop_unused_functions(Model& model);

}  // namespace opweave::impl
