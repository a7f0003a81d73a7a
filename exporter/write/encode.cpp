#include "exporter/write/encode.hpp"

#include "exporter/write/wire.hpp"
#include "ir/onnx/ir_version.hpp"
#include "support/cancellation.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

// The field numbers of onnx.proto.
// NOLINTBEGIN(performance-enum-size)
struct ModelField {
  enum { ir_version = 1, producer_name, producer_version, graph = 7, opset_import, metadata = 14, functions = 25 };
};
struct OpsetField {
  enum { domain = 1, version };
};
struct EntryField {
  enum { key = 1, value };
};
struct GraphField {
  enum { node = 1, name, initializer = 5, input = 11, output, value_info };
};
struct NodeField {
  enum { input = 1, output, name, op_type, attribute, doc_string, domain };
};
struct AttributeField {
  enum { name = 1, f, i, s, t, g, floats, ints, strings, type = 20 };
};
struct TensorField {
  enum { dims = 1, data_type, name = 8, raw_data, external_data = 13, data_location };
};
struct ValueInfoField {
  enum { name = 1, type };
};
struct TypeField {
  enum { tensor_type = 1, sequence_type = 4, elem_type = 1, shape = 2, dim = 1, dim_value = 1, dim_param = 2 };
};
// NOLINTEND(performance-enum-size)

/// Runtimes map external weights, which needs a large one to start on a page.
constexpr std::int64_t page_aligned_bytes = 1 << 20;

constexpr std::size_t no_output = SIZE_MAX;

Message entry(std::string_view key, std::string_view value) {
  return Message().text(EntryField::key, key).text(EntryField::value, value);
}

Message tensor_header(const Tensor& tensor, std::string_view name) {
  Message out;
  for (const std::int64_t size : tensor.shape()) out.integer(TensorField::dims, size);
  out.integer(TensorField::data_type, static_cast<std::int64_t>(tensor.dtype()));
  if (!name.empty()) out.text(TensorField::name, name);
  return out;
}

class Encoder {
 public:
  Encoder(const Plan& plan, const std::string& data_name) : plan_(plan), data_name_(data_name) {}

  Encoded run() && {
    const Model& model = plan_.model();
    Content main;
    main.append(nodes(model.main()).bytes());
    for (const Value* value : plan_.initializers()) add_initializer(main, *value);
    main.append(ports(model.main()).bytes());

    Message head;
    head.integer(ModelField::ir_version, ir_version(model));
    head.text(ModelField::producer_name, "opweave").text(ModelField::producer_version, OPWEAVE_VERSION);
    head.open(ModelField::graph, main.size());
    Message tail;
    for (const std::string& domain : plan_.domains()) {
      tail.message(ModelField::opset_import,
                   Message().text(OpsetField::domain, domain).integer(OpsetField::version, model.opsets.at(domain)));
    }
    for (const auto& [key, value] : model.metadata) tail.message(ModelField::metadata, entry(key, value));
    for (const std::string& function : model.functions) tail.text(ModelField::functions, function);

    result_.model.append(head.bytes());
    result_.model.append(main);
    result_.model.append(tail.bytes());
    return std::move(result_);
  }

 private:
  void add_initializer(Content& graph, const Value& value) {
    const TensorPtr tensor = packed(value.data);
    const auto length = static_cast<std::uint64_t>(tensor->byte_count());
    Message header = tensor_header(*value.data, plan_.name_of(value));
    if (data_name_.empty() || !can_be_external(*value.data)) {
      header.open(TensorField::raw_data, length);
      graph.append(Message().open(GraphField::initializer, header.bytes().size() + length).raw(header.bytes()).bytes());
      graph.append(tensor);
      return;
    }
    result_.data.align(tensor->byte_count() >= page_aligned_bytes ? 4096 : 64);
    header.message(TensorField::external_data, entry("location", data_name_));
    header.message(TensorField::external_data, entry("offset", cat(result_.data.size())));
    header.message(TensorField::external_data, entry("length", cat(length)));
    header.integer(TensorField::data_location, 1);
    graph.append(Message().message(GraphField::initializer, header).bytes());
    result_.data.append(tensor);
  }

  [[nodiscard]] Message nodes(const Graph& graph) const {
    Message out;
    for (const PlannedNode& planned : plan_.of(graph).nodes) out.message(GraphField::node, node(planned));
    out.text(GraphField::name, plan_.of(graph).name);
    return out;
  }

  [[nodiscard]] Message ports(const Graph& graph) const {
    const PlannedGraph& planned = plan_.of(graph);
    Message out;
    for (const Value* input : graph.inputs) out.message(GraphField::input, value_info(*input));
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      const bool is_main = &graph == &plan_.model().main();
      out.message(GraphField::output, value_info(*graph.outputs[i], is_main ? i : no_output));
    }
    const std::unordered_set<const Value*> outputs(graph.outputs.begin(), graph.outputs.end());
    for (const PlannedNode& node : planned.nodes) {
      for (const Value* value : node.node->outputs) {
        if (value == nullptr || value->type.dtype == undefined || outputs.contains(value)) continue;
        out.message(GraphField::value_info, value_info(*value));
      }
    }
    return out;
  }

  /// `output` is its index among the model's outputs.
  [[nodiscard]] Message value_info(const Value& value, std::size_t output = no_output) const {
    Message out;
    out.text(ValueInfoField::name, plan_.name_of(value));
    if (value.type.dtype == undefined) return out;
    Message tensor;
    tensor.integer(TypeField::elem_type, static_cast<std::int64_t>(value.type.dtype));
    // The tensors of a sequence may differ in size, which one name for each axis would deny.
    if (value.type.dims && !value.type.sequence) tensor.message(TypeField::shape, shape(*value.type.dims, output));
    Message type;
    type.message(TypeField::tensor_type, tensor);
    if (value.type.sequence) {
      type = Message().message(TypeField::sequence_type, Message().message(TypeField::elem_type, type));
    }
    out.message(ValueInfoField::type, type);
    return out;
  }

  [[nodiscard]] Message shape(const Dims& dims, std::size_t output) const {
    const auto& names = plan_.model().output_axis_names;
    Message out;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      Message dim;
      if (const auto named = names.find({output, axis}); named != names.end()) {
        dim.text(TypeField::dim_param, named->second);
      } else if (dims[axis].known()) {
        dim.integer(TypeField::dim_value, dims[axis].value());
      } else {
        dim.text(TypeField::dim_param, plan_.name_of(dims[axis]));
      }
      out.message(TypeField::dim, dim);
    }
    return out;
  }

  [[nodiscard]] Message node(const PlannedNode& planned) const {
    poll_cancellation();
    const Node& node = *planned.node;
    Message out;
    add_names(out, NodeField::input, node.inputs);
    add_names(out, NodeField::output, node.outputs);
    out.text(NodeField::name, planned.name).text(NodeField::op_type, node.op);
    for (const Attribute& attribute : node.attributes) {
      Message fields;
      fields.text(AttributeField::name, attribute.name);
      const int field = std::visit([&](const auto& value) { return add_value(fields, value); }, attribute.value);
      fields.integer(AttributeField::type, field - 1);  // the types are numbered in the order of their fields
      out.message(NodeField::attribute, fields);
    }
    if (node.origin != nullptr && !node.origin->source_line.empty()) {
      out.text(NodeField::doc_string, node.origin->source_line);
    }
    if (!node.domain.empty()) out.text(NodeField::domain, node.domain);
    return out;
  }

  void add_names(Message& out, int field, std::span<Value* const> values) const {
    while (!values.empty() && values.back() == nullptr) values = values.first(values.size() - 1);
    for (const Value* value : values) out.text(field, value != nullptr ? plan_.name_of(*value) : std::string_view());
  }

  /// Returns the field that it used.
  template <class T>
  int add_value(Message& out, const T& value) const {
    if constexpr (std::is_same_v<T, float>) {
      out.real(AttributeField::f, value);
      return AttributeField::f;
    } else if constexpr (std::is_same_v<T, std::int64_t>) {
      out.integer(AttributeField::i, value);
      return AttributeField::i;
    } else if constexpr (std::is_same_v<T, std::string>) {
      out.text(AttributeField::s, value);
      return AttributeField::s;
    } else if constexpr (std::is_same_v<T, TensorPtr>) {
      const std::vector<std::byte> bytes = packed(value)->bytes();
      const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      out.message(AttributeField::t, tensor_header(*value, {}).text(TensorField::raw_data, text));
      return AttributeField::t;
    } else if constexpr (std::is_same_v<T, Graph*>) {
      out.message(AttributeField::g, nodes(*value).raw(ports(*value).bytes()));
      return AttributeField::g;
    } else if constexpr (std::is_same_v<T, std::vector<float>>) {
      for (const float item : value) out.real(AttributeField::floats, item);
      return AttributeField::floats;
    } else if constexpr (std::is_same_v<T, std::vector<std::int64_t>>) {
      for (const std::int64_t item : value) out.integer(AttributeField::ints, item);
      return AttributeField::ints;
    } else {
      for (const std::string& item : value) out.text(AttributeField::strings, item);
      return AttributeField::strings;
    }
  }

  const Plan& plan_;
  const std::string& data_name_;
  Encoded result_;
};

}  // namespace

Encoded encode(const Plan& plan, const std::string& data_name) { return Encoder(plan, data_name).run(); }

}  // namespace opweave::impl
