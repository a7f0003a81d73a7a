// What one rule of a config file maps an operator to.
#pragma once

#include "core/plugins/plugin.hpp"
#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

/// A literal, or the name of what stands in its place.
struct Operand {
  std::string name;  ///< of the attribute that it is given for
  std::string refers_to;
  Datum literal{};
  TensorPtr tensor;
};

/// A function in ONNX's text syntax.
struct OnnxFunction {
  struct Step {
    std::string op;
    std::vector<std::string> inputs;
    std::vector<std::string> outputs;
    std::vector<Operand> attributes;
  };

  std::string op;  ///< "domain::Name"
  int opset = 0;   ///< of ONNX's own domain
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> attributes;
  std::vector<Operand> defaults;
  std::vector<Step> steps;
  std::string proto;
};

/// Throws PluginError, saying what is wrong with the text.
OnnxFunction parse_function(const std::string& text, Arena& arena);
/// The serialized FunctionProto, for a model at `opset`.
std::string function_at(const OnnxFunction& function, int opset);

struct Mapping {
  Arena arena;
  Schema schema;
  std::string node;            ///< empty for a function
  std::optional<int> version;  ///< of its domain
  std::optional<OnnxFunction> function;
  bool inlined = true;
  std::vector<Operand> inputs;
  std::vector<Operand> attributes;
  std::vector<Operand> conditions;  ///< arguments, by name, and the values that they must have

  /// The rule's callback; `data` is the Mapping.
  static opw_status lower(void* data, opw_context* cx, const opw_value* args, size_t count, opw_value* result);
};

}  // namespace opweave::impl
