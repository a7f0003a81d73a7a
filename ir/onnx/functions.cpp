#include "ir/onnx/functions.hpp"

#include <set>

#include "ir/onnx/protos.hpp"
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

std::vector<std::string> domains_in(const std::string& function) {
  const onnx::FunctionProto proto = parsed(function);
  std::vector<std::string> domains;
  for (const onnx::NodeProto& node : proto.node()) domains.push_back(node.domain());
  return domains;
}

std::string make_function(const std::string& domain, const std::string& name, const FunctionBody& body,
                          const std::map<std::string, int>& opsets) {
  std::map<const Value*, std::size_t> numbers;
  const auto name_of = [&](const Value* value) {
    return value == nullptr ? "" : cat("value_", numbers.try_emplace(value, numbers.size()).first->second);
  };
  onnx::FunctionProto proto;
  proto.set_domain(domain);
  proto.set_name(name);
  for (const Value* input : body.inputs) proto.add_input(name_of(input));
  std::set<std::string> domains{""};
  for (const Node* node : body.nodes) {
    onnx::NodeProto& added = *proto.add_node();
    added.set_domain(*domains.insert(node->domain).first);
    added.set_op_type(node->op);
    for (const Value* input : node->inputs) added.add_input(name_of(input));
    for (const Value* output : node->outputs) added.add_output(name_of(output));
    for (const Attribute& attribute : node->attributes) *added.add_attribute() = to_proto(attribute);
  }
  for (const Value* output : body.outputs) proto.add_output(name_of(output));
  for (const std::string& used : domains) {
    onnx::OperatorSetIdProto& imported = *proto.add_opset_import();
    imported.set_domain(used);
    imported.set_version(opsets.at(used));
  }
  return proto.SerializeAsString();
}

void drop_unused_functions(Model& model) {
  if (model.functions.empty()) return;
  std::set<std::string> called;
  for_each_node(model.main(), [&](const Node& node) { called.insert(cat(node.domain, "::", node.op)); });
  std::erase_if(model.functions,
                [&](const std::string& function) { return !called.contains(function_name(function)); });
}

}  // namespace opweave::impl
