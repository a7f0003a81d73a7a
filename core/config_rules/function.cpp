#include <onnx/defs/parser.h>
#include <onnx/defs/tensor_proto_util.h>

#include <clocale>
#include <set>

#include "core/config_rules/mapping.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// While it lives, this thread reads "0.01" as in C, whatever locale the host application has set.
class CLocale {
 public:
  CLocale() = default;
  CLocale(const CLocale&) = delete;
  CLocale& operator=(const CLocale&) = delete;
  ~CLocale() {
    uselocale(before_);
    freelocale(own_);
  }

 private:
  locale_t own_ = newlocale(LC_ALL_MASK, "C", nullptr);
  locale_t before_ = uselocale(own_);
};

onnx::FunctionProto parse_text(const std::string& text) {
  const CLocale locale;
  onnx::FunctionProto proto;
  onnx::OnnxParser parser(text.c_str());
  try {
    if (const auto status = parser.Parse(proto); !status.IsOK()) throw PluginError(status.ErrorMessage());
  } catch (const std::logic_error&) {  // from std::stof and its like
    throw PluginError("a number in the function is malformed, or out of its type's range");
  }
  if (!parser.EndOfInput()) throw PluginError("there is more after the function");
  return proto;
}

TensorPtr tensor_from(const onnx::TensorProto& proto) {
  const auto dtype = static_cast<DType>(proto.data_type());
  Shape shape(proto.dims().begin(), proto.dims().end());
  const auto sized = [&](auto values) {
    if (Sym(static_cast<std::int64_t>(values.size())) != product({shape.begin(), shape.end()})) {
      throw PluginError("a tensor has the wrong number of elements");
    }
    return values;
  };
  const auto reals = [&](const auto& field) {
    return tensor_of_reals(dtype, shape, sized(std::vector<double>(field.begin(), field.end())));
  };
  const auto integers = [&](const auto& field) {
    return tensor_of_integers(dtype, shape, sized(Shape(field.begin(), field.end())));
  };
  if (dtype == f32) return reals(proto.float_data());
  if (dtype == f64) return reals(proto.double_data());
  if (dtype == i64) return integers(proto.int64_data());
  if (dtype == u32 || dtype == u64) return integers(proto.uint64_data());
  if (is_integer(dtype) || dtype == boolean) return integers(proto.int32_data());
  throw PluginError("a tensor is of a dtype that is not supported here; write it as float and use CastLike");
}

Operand operand_from(const onnx::AttributeProto& proto, Arena& arena) {
  Operand operand{.name = proto.name(), .refers_to = proto.ref_attr_name()};
  if (!operand.refers_to.empty()) return operand;
  std::vector<Datum> items;
  for (const std::int64_t item : proto.ints()) items.push_back(int_datum(item));
  for (const float item : proto.floats()) items.push_back(float_datum(item));
  for (const std::string& item : proto.strings()) items.push_back(arena.text(item));
  operand.literal = arena.list(items);
  if (proto.has_i()) operand.literal = int_datum(proto.i());
  if (proto.has_f()) operand.literal = float_datum(proto.f());
  if (proto.has_s()) operand.literal = arena.text(proto.s());
  if (proto.has_t()) operand.tensor = tensor_from(proto.t());
  if (proto.has_g() || proto.graphs_size() > 0) throw PluginError("subgraphs are not supported here; write a pack");
  return operand;
}

}  // namespace

OnnxFunction parse_function(const std::string& text, Arena& arena) {
  const onnx::FunctionProto proto = parse_text(text);
  OnnxFunction function{.op = cat(proto.domain(), "::", proto.name()),
                        .inputs = {proto.input().begin(), proto.input().end()},
                        .outputs = {proto.output().begin(), proto.output().end()},
                        .attributes = {proto.attribute().begin(), proto.attribute().end()},
                        .proto = proto.SerializeAsString()};
  for (const auto& import : proto.opset_import()) {
    if (import.domain().empty()) function.opset = static_cast<int>(import.version());
  }
  if (function.opset == 0) throw PluginError(R"(it must begin with its opset, as in <opset_import: ["" : 13]>)");
  for (const auto& attribute : proto.attribute_proto()) {
    function.attributes.push_back(attribute.name());
    function.defaults.push_back(operand_from(attribute, arena));
  }
  std::set<std::string> defined(function.inputs.begin(), function.inputs.end());
  const auto require = [&](const std::string& name) {
    if (!name.empty() && !defined.contains(name)) throw PluginError(cat("'", name, "' is used before it is defined"));
  };
  for (const auto& node : proto.node()) {
    if (!node.domain().empty())
      throw PluginError(cat(node.domain(), ".", node.op_type(), " is not one of ONNX's own operators"));
    OnnxFunction::Step step{
        node.op_type(), {node.input().begin(), node.input().end()}, {node.output().begin(), node.output().end()}, {}};
    for (const auto& attribute : node.attribute()) {
      const std::string& name = step.attributes.emplace_back(operand_from(attribute, arena)).refers_to;
      if (!name.empty() && std::ranges::count(function.attributes, name) == 0) {
        throw PluginError(cat("'@", name, "' is no attribute of the function", suggestion(name, function.attributes)));
      }
    }
    std::ranges::for_each(step.inputs, require);
    defined.insert(step.outputs.begin(), step.outputs.end());
    function.steps.push_back(std::move(step));
  }
  std::ranges::for_each(function.outputs, require);
  return function;
}

std::string function_at(const OnnxFunction& function, int opset) {
  onnx::FunctionProto proto;
  if (!proto.ParseFromString(function.proto)) throw PluginError("the function cannot be read again");
  proto.clear_opset_import();
  proto.add_opset_import()->set_version(opset);
  return proto.SerializeAsString();
}

}  // namespace opweave::impl
