#include "ir/onnx/print.hpp"

#include "ir/listing/listing.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

class ModelPrinter {
 public:
  std::string print(const Model& model) {
    std::string text = cat("onnx ", model.opsets.at(""), " (", definitions(model.main().inputs), ")\n");
    for (const auto& [key, value] : model.metadata) {
      text += listing_line(1, cat("metadata(", literal(key), ", ", literal(value), ')'));
    }
    return text + body(model.main(), 1, model.output_names);
  }

 private:
  std::string use(const Value* value) { return value != nullptr ? names_.name(value->id, value->name) : "None"; }

  std::string definitions(const std::vector<Value*>& values) {
    std::vector<std::string> parts;
    for (const Value* value : values) {
      parts.push_back(value != nullptr ? cat(use(value), ": ", printable(to_text(value->type))) : "None");
    }
    return join(parts, ", ");
  }

  /// A constant stands before its first use.
  std::string new_constants(const std::vector<Value*>& values, int depth) {
    std::string text;
    for (Value* value : values) {
      if (value == nullptr || !value->is_constant() || names_.has_name(value->id)) continue;
      text += listing_line(depth, cat(definitions({value}), " = ", listing_tensor(*value->data, !value->name.empty())));
    }
    return text;
  }

  static std::string literal(std::int64_t number) { return cat(number); }
  static std::string literal(float number) { return float_text(std::stod(rounded_text(number, 7))); }
  static std::string literal(const std::string& text) { return cat('\'', printable(text), '\''); }
  static std::string literal(const TensorPtr& tensor) {
    return cat(tensor->dtype(), literal(tensor->shape()), ' ', listing_tensor(*tensor, false));
  }
  template <class Item>
  static std::string literal(const std::vector<Item>& items) {
    std::vector<std::string> parts;
    for (const Item& item : items) parts.push_back(literal(item));
    return cat('[', join(parts, ", "), ']');
  }

  std::string attribute_text(const AttributeValue& attribute, int depth) {
    return std::visit(
        [&]<class T>(const T& value) {
          if constexpr (std::same_as<T, Graph*>) {
            const std::string inputs = definitions(value->inputs);
            return listing_block(depth, inputs, body(*value, depth + 1, {}));
          } else {
            return literal(value);
          }
        },
        attribute);
  }

  std::string statement(const Node& node, int depth) {
    const std::string constants = new_constants(node.inputs, depth);
    const std::string results = definitions(node.outputs);
    std::vector<std::string> arguments;
    for (const Value* input : node.inputs) arguments.push_back(use(input));
    for (const auto& [name, value] : node.attributes)
      arguments.push_back(cat(printable(name), '=', attribute_text(value, depth)));
    std::vector<std::string> comment;
    if (node.origin != nullptr) comment = {node.origin->module_path, node.origin->pack};
    comment.push_back(node.name);
    std::erase(comment, "");
    const std::string op = printable(cat(node.domain, node.domain.empty() ? "" : "::", node.op));
    return constants +
           listing_line(depth, cat(results, node.checks ? " = check " : " = ", op, '(', join(arguments, ", "), ')'),
                        join(comment, ", "));
  }

  std::string body(const Graph& graph, int depth, const std::vector<std::string>& output_names) {
    std::string text;
    for (const Node* node : graph.nodes) text += statement(*node, depth);
    text += new_constants(graph.outputs, depth);
    std::vector<std::string> outputs;
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      outputs.push_back((i < output_names.size() ? printable(output_names[i]) + '=' : "") + use(graph.outputs[i]));
    }
    return text + listing_line(depth, "return " + join(outputs, ", "));
  }

  Listing names_;
};

}  // namespace

std::string graph_text(const Model& model) { return ModelPrinter().print(model); }

}  // namespace opweave::impl
