// Copies a TorchScript graph into the source program, with the module's attributes as constants.
#include <array>
#include <set>

#include "archive.hpp"
#include "attributes.hpp"
#include "entry.hpp"
#include "grids.hpp"
#include "traced.hpp"

namespace opweave::torchscript {
namespace {

namespace jit = torch::jit;

struct Constant {
  c10::IValue value;
  std::string name;
};

std::string module_path(const jit::Node& node) {
  std::string path;
  const auto stack = node.callstack();
  for (const jit::InlinedCallStackEntry& call : stack ? (*stack)->vec() : std::vector<jit::InlinedCallStackEntry>{}) {
    const auto& module = std::get<2>(call);
    if (!module || module->instance_name() == "SELF" || module->instance_name() == "INSTANCE_NAME_UNKNOWN") continue;
    path += (path.empty() ? "" : ".") + module->instance_name();
  }
  return path;
}

/// The words of a message that are known before it is put together.
std::string message_of(jit::Value* text) {
  const jit::Node& maker = *text->node();
  if (maker.kind() == c10::aten::format) return message_of(maker.input(0));
  if (maker.kind() == c10::aten::add) return message_of(maker.input(0)) + message_of(maker.input(1));
  const auto constant = jit::toIValue(text);
  return constant && constant->isString() ? constant->toStringRef() : "{}";
}

/// The qualified name of the function or method in which the node was written.
std::string function_of(const jit::Node& node, const c10::IValue& module) {
  const auto stack = node.callstack();
  const jit::Function* innermost = stack ? std::get<0>((*stack)->vec().back()) : nullptr;
  return innermost != nullptr ? innermost->qualname().qualifiedName() : module.type()->annotation_str();
}

class GraphReader {
 public:
  GraphReader(Reader& reader, bool trusted)
      : reader_(reader), archive_(reader, trusted), attributes_(reader, archive_), traced_(reader), grids_(archive_) {}

  void run() {
    jit::Graph& graph = archive_.graph();
    constants_[graph.inputs().front()] = {archive_.module(), {}};
    for (std::size_t i = 1; i < graph.inputs().size(); ++i) add_parameter(graph.inputs()[i], i);
    attributes_.declare();
    traced_.start();
    add_nodes(*graph.block());
    for (jit::Value* output : graph.outputs()) {
      if (grids_.contains(output)) fail("the program returns a quantized tensor; dequantize it in the model");
      reader_.output({}, argument(output));
    }
    attributes_.finish();
  }

 private:
  // Inputs

  void add_parameter(jit::Value* value, std::size_t index) {
    const c10::Argument& parameter = archive_.parameters().at(index);
    if (const auto& fallback = parameter.default_value(); fallback && !fallback->isTensor()) {
      constants_[value] = {*fallback, parameter.name()};
      reader_.assumption("that '" + parameter.name() + "' has its default value");
      return;
    }
    values_[value] = input(parameter.name(), value->type(), archive_.example(index - 1));
  }

  Arg input(const std::string& name, const c10::TypePtr& type, const c10::IValue& example) {
    if (const auto optional = type->cast<c10::OptionalType>()) return input(name, optional->getElementType(), example);
    if (type->kind() == c10::TypeKind::TupleType || example.isList() || example.isGenericDict()) {
      return container_input(name, type, example);
    }
    if (type->isSubtypeOf(*c10::ListType::ofTensors())) {
      const Arg list = reader_.value(name, {.kind = OPW_SEQUENCE});
      reader_.input(name, list);
      return add("aten::list.t", {list});
    }
    Type stated;
    if (type->kind() == c10::TypeKind::IntType) {
      stated = {.kind = OPW_SIZE, .dtype = i64};
    } else if (type->kind() == c10::TypeKind::FloatType || type->kind() == c10::TypeKind::BoolType) {
      stated = {.kind = OPW_NUMBER, .dtype = type->kind() == c10::TypeKind::BoolType ? boolean : f64};
    } else if (type->kind() != c10::TypeKind::TensorType) {
      fail("the input '" + name + "' is a " + type->repr_str() +
           ", whose contents the file does not record; wrap the "
           "model in a module that takes tensors, or trace it");
    }
    Arg value = reader_.value(name, stated);
    reader_.input(name, value);
    if (example.isTensor()) {
      const at::Tensor& tensor = example.toTensor();
      if (tensor.is_quantized()) fail("the input '" + name + "' is quantized; quantize it in the model");
      const Args shape(tensor.sizes().begin(), tensor.sizes().end());
      reader_.example(value, reader_.value(name, {.dtype = dtype_of(tensor.scalar_type()), .shape = shape}));
      traced_.add_input(value, shape);
    }
    return value;
  }

  Arg container_input(const std::string& name, const c10::TypePtr& type, const c10::IValue& example) {
    const auto types = type->containedTypes();
    Args items;
    const auto numbered = [&] { return name + "_" + std::to_string(items.size()); };
    if (example.isGenericDict()) {
      for (const auto& entry : example.toGenericDict()) {
        items.push_back(archive_.constant(entry.key(), name));
        items.push_back(
            input(entry.key().isString() ? entry.key().toStringRef() : numbered(), types.at(1), entry.value()));
      }
      return add("prim::DictConstruct", items);
    }
    if (example.isList()) {
      for (const c10::IValue& item : example.toListRef()) items.push_back(input(numbered(), types.at(0), item));
      return add("prim::ListConstruct", items);
    }
    for (const c10::TypePtr& item : types) {
      items.push_back(input(numbered(), item,
                            example.isTuple() ? example.toTupleRef().elements().at(items.size()) : c10::IValue()));
    }
    return add("prim::TupleConstruct", items);
  }

  // Nodes

  /// A function that takes a Union gets one of its types, once it is inlined.
  static bool is_sure_instance(const jit::Node& node) {
    return node.kind() == c10::prim::isinstance &&
           std::ranges::any_of(node.tys(c10::attr::types),
                               [&](const c10::TypePtr& type) { return node.input(0)->type()->isSubtypeOf(*type); });
  }

  Arg argument(jit::Value* value) {
    if (!values_.contains(value))
      values_[value] = archive_.constant(constants_.at(value).value, constants_.at(value).name);
    return values_.at(value);
  }

  /// TorchScript passes its enumerations as integers.
  Arg argument(jit::Value* value, const c10::Argument& parameter) {
    Arg given = argument(value);
    c10::TypePtr type = parameter.real_type();
    if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
    if (given.is_none()) return given;
    if (type->kind() == c10::TypeKind::ScalarTypeType) {
      return given.is_literal() ? Arg(dtype_of(static_cast<c10::ScalarType>(given.as<std::int8_t>())))
                                : add("weave::scalar_type", {given});
    }
    if (type->kind() == c10::TypeKind::LayoutType) return given.is_literal() && !given.is(0) ? "sparse" : "strided";
    if (type->kind() != c10::TypeKind::MemoryFormatType || !given.is_literal()) return given;
    constexpr std::array formats{"contiguous_format", "preserve_format", "channels_last", "channels_last_3d"};
    return formats.at(given.as<std::size_t>());
  }

  Arg define(jit::Value* value) {
    const bool tensor = value->type()->kind() == c10::TypeKind::TensorType;
    return values_[value] = reader_.value(value->debugName(), {.kind = tensor ? OPW_TENSOR : OPW_NONE});
  }

  Arg add(const std::string& op, const Args& arguments) { return archive_.imply(op, arguments); }

  void access(jit::Node& node, const Attribute& attribute) {
    if (node.kind() == c10::prim::SetAttr) {
      attributes_.assign(attribute, argument(node.input(1)));
    } else if (const std::optional<Arg> current = attributes_.read(attribute)) {
      values_[node.output()] = *current;
    } else {
      constants_[node.output()] = {attribute.value, attribute.name};
    }
  }

  void add_nodes(jit::Block& block) {
    for (jit::Node* node : block.nodes()) {
      if (const auto found = attributes_.named_by(*node)) {
        access(*node, *found);
      } else if (node->kind() == c10::prim::Constant) {
        constants_[node->output()] = {jit::toIValue(node->output()).value_or(c10::IValue()),
                                      "constant_" + node->output()->debugName()};
      } else if (is_sure_instance(*node)) {
        constants_[node->output()] = {true, {}};
      } else if (grids_.is_query(*node)) {
        Args arguments;
        for (jit::Value* input : node->inputs()) arguments.push_back(argument(input));
        values_[node->output()] = grids_.answer(*node, arguments);
      } else if (node->kind() != c10::prim::ListUnpack || !unpacked_.contains(node)) {
        add_node(*node);
      }
    }
  }

  Arg add_block(jit::Block& block) {
    reader_.open_block();
    Args inputs;
    Args outputs;
    for (jit::Value* input : block.inputs()) inputs.push_back(define(input));
    add_nodes(block);
    for (jit::Value* output : block.outputs()) {
      if (grids_.contains(output) && block.owningNode()->kind() != c10::prim::If)
        fail("a quantized tensor leaves a loop; trace the model instead");
      outputs.push_back(argument(output));
    }
    return reader_.close_block(inputs, outputs);
  }

  /// A list that is only unpacked has a known length, even if the sizes that it was cut by are dynamic.
  Arg result(jit::Value* value) {
    jit::Node* user = value->uses().size() == 1 ? value->uses().front().user : nullptr;
    if (user == nullptr || user->kind() != c10::prim::ListUnpack ||
        user->owningBlock() != value->node()->owningBlock() || !value->node()->kind().is_aten() ||
        value->node()->inputs().empty() || value->node()->input(0)->type()->kind() != c10::TypeKind::TensorType ||
        grids_.contains(value->node()->input(0))) {
      return define(value);
    }
    unpacked_.insert(user);
    Args items;
    for (jit::Value* item : user->outputs()) items.push_back(define(item));
    return items;
  }

  void add_node(jit::Node& node) {
    const c10::FunctionSchema* schema = node.maybeSchema();
    Operation operation{node.kind().toQualString(),
                        std::string(node.kind().toUnqualString()) + "_" + std::to_string(count_++)};
    if (schema != nullptr && !schema->overload_name().empty()) operation.op += "." + schema->overload_name();
    for (std::size_t i = 0; i < node.inputs().size(); ++i) {
      const bool named = schema != nullptr && !schema->is_vararg() && i < schema->arguments().size();
      operation.arguments.push_back(
          named ? Named{schema->arguments()[i].name(), argument(node.input(i), schema->arguments()[i])}
                : Named{{}, argument(node.input(i))});
    }
    // A branch's blocks follow its condition, and a loop's body goes before what it carries.
    auto position = std::min<std::ptrdiff_t>(std::ssize(operation.arguments), 2);
    for (jit::Block* block : node.blocks()) {
      operation.arguments.insert(operation.arguments.begin() + position++, {{}, add_block(*block)});
    }
    for (jit::Value* output : node.outputs()) operation.results.push_back(result(output));

    const std::string module = module_path(node);
    const auto place = node.sourceRange().file_line_col();
    const std::string line = place ? std::to_string(std::get<1>(*place)) : "";
    operation.metadata = {{"module", module}};
    if (place) operation.metadata.insert(operation.metadata.end(), {{"file", std::get<0>(*place)}, {"line", line}});
    const bool raises = node.kind() == c10::prim::RaiseException;
    const std::string message = raises ? message_of(node.input(0)) : "";
    const std::string function = raises ? function_of(node, archive_.module()) : "";
    if (raises) operation.metadata.insert(operation.metadata.end(), {{"message", message}, {"function", function}});
    traced_.examine(node, operation);
    reader_.node(operation);
    if (const std::optional<Arg> rounded = grids_.follow(node, operation)) values_[node.output()] = *rounded;
    // The rest of the program expects a dtype as its number.
    if (schema != nullptr && schema->returns().size() == 1 &&
        schema->returns().front().real_type()->kind() == c10::TypeKind::ScalarTypeType) {
      values_[node.output()] = add("weave::dtype_number", operation.results);
    }
  }

  Reader& reader_;
  Archive archive_;
  ModuleAttributes attributes_;
  TracedNumbers traced_;
  std::map<const jit::Value*, Arg> values_;
  std::map<const jit::Value*, Constant> constants_;
  Grids grids_;
  std::set<const jit::Node*> unpacked_;
  std::size_t count_ = 0;
};

}  // namespace
}  // namespace opweave::torchscript

opw_status opweave_read_torchscript(const opw_api* api, opw_context* handle, bool trusted) {
  std::string reason;
  try {
    opweave::Context cx(*api, handle);
    opweave::Reader reader(cx);
    opweave::torchscript::GraphReader(reader, trusted).run();
    return OPW_OK;
  } catch (const opweave::Failed& failed) {
    reason = failed.reason;
  } catch (const opweave::Declined& declined) {
    reason = declined.reason;
  } catch (const c10::Error& error) {
    reason = std::string("libtorch cannot load this TorchScript archive: ") + error.what_without_backtrace();
  } catch (const std::exception& error) {
    reason = std::string("libtorch cannot load this TorchScript archive: ") + error.what();
  }
  api->say(handle, OPW_SAY_REASON, reason.c_str());
  return OPW_FAILED;
}
