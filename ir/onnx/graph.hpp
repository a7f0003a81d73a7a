// The ONNX graph, as lowering builds it, the optimizer simplifies it and the writer streams it out.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <opweave/dtype.hpp>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/sizes/condition.hpp"
#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

struct Graph;
struct Node;

struct Type {
  DType dtype = undefined;
  std::optional<Dims> dims;  ///< none if the rank is unknown
  bool sequence = false;     ///< of tensors with this dtype and these dims

  friend bool operator==(const Type&, const Type&) = default;
};

/// "f32[batch, 3]".
std::string to_text(const Type& type);

struct Value {
  std::size_t id = 0;  ///< its index in Model::values
  Type type;
  Node* producer = nullptr;
  /// The graph whose input or node output it is. Null for a constant, which every graph may use.
  Graph* graph = nullptr;
  /// Makes it a constant; or, on an input of the main graph, is that input's default.
  TensorPtr data;
  /// The elements of a small integer tensor, where they are sizes.
  std::optional<Dims> sizes;
  /// Of the model's inputs and outputs, unique; of a weight, a wish. The writer names the rest.
  std::string name;

  [[nodiscard]] bool is_constant() const { return data && graph == nullptr; }
  /// -1 if unknown.
  [[nodiscard]] std::int64_t rank() const { return type.dims ? static_cast<std::int64_t>(type.dims->size()) : -1; }
};

using AttributeValue = std::variant<std::int64_t, float, std::string, std::vector<std::int64_t>, std::vector<float>,
                                    std::vector<std::string>, TensorPtr, Graph*>;

struct Attribute {
  std::string name;
  AttributeValue value;

  friend bool operator==(const Attribute&, const Attribute&) = default;
};

/// The source node that an ONNX node came from.
struct Origin {
  std::string name;
  std::string module_path;
  std::string pack;
  std::string source_line;  ///< "file:line", only if the user asked for it in the model
};

struct Node {
  std::string domain;  ///< empty for ONNX's own
  std::string op;
  std::vector<Value*> inputs;  ///< null for one that is left out
  std::vector<Value*> outputs;
  std::vector<Attribute> attributes;  ///< sorted by name
  const Origin* origin = nullptr;
  /// Part of a runtime check, or holding one in a subgraph. It is kept as it is, even if nothing reads its outputs.
  bool checks = false;
  std::string name;  ///< a wish; if it is empty, the writer names the node after its module and operator

  [[nodiscard]] bool is(std::string_view standard_op) const { return op == standard_op && domain.empty(); }
  /// Null if it is left out.
  [[nodiscard]] Value* input(std::size_t index) const { return index < inputs.size() ? inputs[index] : nullptr; }
  /// Null if it is absent or of another type.
  template <class T>
  [[nodiscard]] const T* attribute(std::string_view name) const {
    for (const Attribute& attribute : attributes) {
      if (attribute.name == name) return std::get_if<T>(&attribute.value);
    }
    return nullptr;
  }
  [[nodiscard]] std::int64_t integer(std::string_view name, std::int64_t fallback) const {
    const auto* value = attribute<std::int64_t>(name);
    return value != nullptr ? *value : fallback;
  }
};

struct Graph {
  Graph* parent = nullptr;
  std::vector<Value*> inputs;
  std::vector<Node*> nodes;  ///< each after those that it reads
  /// Until the writer sees them these may be any values in scope, also twice.
  std::vector<Value*> outputs;
};

/// Owns its graphs, nodes and values, whose addresses are stable.
struct Model {
  std::shared_ptr<Symbols> symbols;
  std::deque<Graph> graphs{1};  ///< the first is the main one
  std::deque<Node> nodes;
  std::deque<Value> values;
  std::deque<Origin> origins;
  std::vector<std::string> output_names;  ///< for each of the main graph's outputs
  /// What the file calls an output's dimension in place of its size, by the output's index and the axis.
  std::map<std::pair<std::size_t, std::size_t>, std::string> output_axis_names;
  std::map<std::string, int> opsets;   ///< by domain; the writer imports "" and those that nodes use
  int least_ir_version = 0;            ///< as a pack states it for an opset
  std::vector<std::string> functions;  ///< serialized FunctionProtos
  std::vector<std::pair<std::string, std::string>> metadata;
  /// What it is valid for, in the order in which that was found. One may stand several times.
  std::vector<Condition> conditions;
  /// An input that holds state, and the index of the output that is its next value.
  std::vector<std::pair<const Value*, std::size_t>> updates;

  Graph& main() { return graphs.front(); }
  [[nodiscard]] const Graph& main() const { return graphs.front(); }
  Value* add_value(Type type, Graph* graph);
  Value* add_constant(TensorPtr data, std::string name = {});
};

/// The elements of a small integer constant, or the symbolic ones of a tensor of sizes. `value` may be null.
std::optional<Dims> sizes_in(const Value* value);
/// Integers that are an attribute at some opsets and an input at others, such as axes; none if absent or not fixed.
std::optional<std::vector<std::int64_t>> integers_in(const Node& node, std::string_view attribute, std::size_t input);
/// Calls `visit` for each subgraph of `node`.
template <class Visit>
void for_each_subgraph(const Node& node, Visit&& visit) {
  for (const Attribute& attribute : node.attributes) {
    if (Graph* const* graph = std::get_if<Graph*>(&attribute.value)) visit(**graph);
  }
}

/// Calls `visit` for each node of `graph` and of its subgraphs.
template <class Visit>
void for_each_node(const Graph& graph, Visit&& visit) {
  for (Node* node : graph.nodes) {
    visit(*node);
    for_each_subgraph(*node, [&](const Graph& inner) { for_each_node(inner, visit); });
  }
}

}  // namespace opweave::impl
