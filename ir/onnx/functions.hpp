// The functions that a model keeps.
#pragma once

#include "ir/onnx/graph.hpp"

namespace opweave::impl {

/// "domain::Name" of a serialized FunctionProto.
std::string function_name(const std::string& function);
bool has_attribute_defaults(const std::string& function);
/// Those of its nodes.
std::vector<std::string> domains_in(const std::string& function);
void drop_unused_functions(Model& model);

/// Nodes without subgraphs, in order, with the values that they take from outside and those that they give.
struct FunctionBody {
  std::vector<Value*> inputs;
  std::vector<Node*> nodes;
  std::vector<Value*> outputs;
};

/// Serializes it. Bodies that compute alike give the same bytes. `opsets` has the version of each domain.
std::string make_function(const std::string& domain, const std::string& name, const FunctionBody& body,
                          const std::map<std::string, int>& opsets);

}  // namespace opweave::impl
