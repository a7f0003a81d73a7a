#include "ir/onnx/functions.hpp"

#include <onnx/onnx_pb.h>

#include <set>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

onnx::FunctionProto parsed(const std::string& function) {
  onnx::FunctionProto proto;
  if (!proto.ParseFromString(function))
    throw ExportError(Diagnostic::internal_error, "a function cannot be read again");
  return proto;
}

}  // namespace

std::string function_name(const std::string& function) {
  const onnx::FunctionProto proto = parsed(function);
  return cat(proto.domain(), "::", proto.name());
}

bool has_attribute_defaults(const std::string& function) { return parsed(function).attribute_proto_size() > 0; }

void drop_unused_functions(Model& model) {
  if (model.functions.empty()) return;
  std::set<std::string> called;
  for_each_node(model.main(), [&](const Node& node) { called.insert(cat(node.domain, "::", node.op)); });
  std::erase_if(model.functions,
                [&](const std::string& function) { return !called.contains(function_name(function)); });
}

}  // namespace opweave::impl
