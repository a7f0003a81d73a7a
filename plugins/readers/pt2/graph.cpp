#include "graph.hpp"

#include <ranges>

#include "auto_functionalized.hpp"
#include "enums.hpp"
#include "metadata.hpp"
#include "plugins/common/zip/limits.hpp"
#include "torch_save.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

/// "torch.ops.aten.relu.default" is "aten::relu", and the Python function "math.trunc" is "math::trunc".
std::string operator_name(std::string_view target) {
  constexpr std::string_view prefix = "torch.ops.";
  constexpr std::string_view default_overload = ".default";
  constexpr std::string_view of_transforms = "torch._functorch.predispatch.";
  if (target.starts_with(of_transforms)) return "functorch::" + std::string(target.substr(of_transforms.size()));
  const bool registered = target.starts_with(prefix);
  if (registered) target.remove_prefix(prefix.size());
  std::string name(target);
  const std::size_t dot = registered ? name.find('.') : name.rfind('.');
  if (dot != std::string::npos) name.replace(dot, 1, "::");
  if (name.ends_with(default_overload)) name.resize(name.size() - default_overload.size());
  return name;
}

/// Counts one level of nesting while it lives.
class Nested {
 public:
  explicit Nested(int& depth) : depth_(depth) {
    if (++depth_ > most_nesting) over_limit("the nesting of subgraphs and arguments", most_nesting);
  }
  Nested(const Nested&) = delete;
  Nested& operator=(const Nested&) = delete;
  ~Nested() { --depth_; }

 private:
  int& depth_;
};

/// The tag of a list's items, or "" if `tag` is not a list's.
std::string_view item_tag(std::string_view tag) {
  if (tag == "as_nested_tensors") return "as_tensors";
  if (tag == "as_int_lists") return "as_ints";
  if (tag == "as_float_lists") return "as_floats";
  return tag.ends_with('s') ? tag.substr(0, tag.size() - 1) : "";
}

std::string device_name(const Json& device) {
  const std::optional<Json> index = device.find("index");
  return std::string(device["type"].text()) + (index ? ":" + std::to_string(index->integer()) : "");
}

}  // namespace

GraphReader::GraphReader(Shared& shared, const Json& graph) : shared_(shared), graph_(graph) {
  for (const auto& [name, meta] : graph.members_of("tensor_values")) tensors_.emplace(name, meta);
  for (const auto& [name, size] : graph.members_of("sym_int_values")) integers_.emplace(name, size);
}

void GraphReader::bind(std::string_view name, Arg value) {
  if (!scopes_.back().emplace(name, std::move(value)).second)
    damaged("the program defines " + in_quotes(name) + " twice");
}

const Arg& GraphReader::value(std::string_view name) const {
  for (const Names& scope : std::views::reverse(scopes_)) {
    if (const auto found = scope.find(name); found != scope.end()) return found->second;
  }
  damaged("the program uses " + in_quotes(name) + ", which nothing defines");
}

bool GraphReader::is_sparse(std::string_view name) const {
  const auto found = tensors_.find(name);
  return found != tensors_.end() && found->second["layout"].integer() != strided_layout;
}

Arg GraphReader::new_value(std::string_view name, const Type& type) {
  Arg value = shared_.reader.value(std::string(name) + (copy_ ? copy_->suffix : ""), type);
  bind(name, value);
  if (first_defined_.empty()) first_defined_ = name;
  return value;
}

Arg GraphReader::new_tensor(std::string_view name) { return new_value(name, tensor_type(name)); }

Type GraphReader::tensor_type(std::string_view name) {
  const auto found = tensors_.find(name);
  if (found == tensors_.end()) damaged("the program lacks the type of " + in_quotes(name));
  const Json& meta = found->second;
  Type type{OPW_TENSOR, dtype_of_number(meta["dtype"].integer()), size_list(meta["sizes"]), size_list(meta["strides"]),
            shared_.sizes.size(meta["storage_offset"])};
  if (type.strides->size() != type.shape->size()) type.strides.reset();
  if (std::ranges::any_of(*type.shape, [](const Arg& size) { return size.kind() == OPW_INT && size.raw().as.i < 0; })) {
    damaged("the tensor " + in_quotes(name) + " has a negative size");
  }
  return type;
}

Args GraphReader::size_list(const Json& list) {
  const std::vector<Json> items = list.items();
  if (items.size() > most_rank) over_limit("a tensor's rank", most_rank);
  Args sizes;
  sizes.reserve(items.size());
  for (const Json& item : items) sizes.emplace_back(shared_.sizes.size(item));
  return sizes;
}

Arg GraphReader::define(const Json& argument) {
  const Nested nested(shared_.depth);
  const auto [tag, content] = argument.choice();
  if (tag == "as_tensor") return new_tensor(content["name"].text());
  if (tag == "as_optional_tensor") return define(content);
  if (tag == "as_tensors" || tag == "as_optional_tensors") {
    Args items;
    for (const Json& item : content.items()) {
      items.push_back(tag == "as_tensors" ? new_tensor(item["name"].text()) : define(item));
    }
    return items;
  }
  if (tag == "as_sym_ints") {
    Args items;
    for (const Json& item : content.items()) items.push_back(new_number("as_sym_int", item));
    return items;
  }
  if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool") return new_number(tag, content);
  tagged(tag, content);  // reports a tag that is unknown
  return {};
}

Arg GraphReader::new_number(std::string_view tag, const Json& content) {
  const std::optional<Json> name = content.find("as_name");
  if (!name) return {};
  if (tag != "as_sym_int") return new_value(name->text(), {OPW_NUMBER, tag == "as_sym_bool" ? boolean : f64});
  Type type{OPW_SIZE, i64};
  if (const auto found = integers_.find(name->text()); found != integers_.end()) {
    type.value = shared_.sizes.size(found->second);
  }
  return new_value(name->text(), type);
}

void GraphReader::read_nodes() {
  const std::vector<Json> nodes = graph_["nodes"].items();
  read_nodes(nodes);
}

void GraphReader::read_nodes(std::span<const Json> nodes) {
  shared_.nodes += nodes.size();
  if (shared_.nodes > most_nodes) over_limit("the number of nodes", most_nodes);
  while (!nodes.empty()) {
    const std::size_t read = read_marker(nodes);
    if (read == 0) read_node(nodes.front());
    nodes = nodes.subspan(std::max<std::size_t>(read, 1));
  }
}

void GraphReader::read_node(const Json& node) {
  Operation operation{operator_name(node["target"].text()), std::string(node.text_of("name"))};
  for (const Json& input : node["inputs"].items()) {
    operation.arguments.push_back({input["name"].text(), argument(input["arg"])});
  }
  if (read_inner_weight(node, operation)) return;
  first_defined_ = {};
  operation.results = results(node, operation);
  if (operation.name.empty()) operation.name = first_defined_;
  const NodeMetadata metadata(node);
  operation.metadata = metadata.entries();
  std::list<std::string> texts;
  if (copy_) move_into_copy(operation, texts);
  if (operation.op == auto_functionalized_v1) operation.op = "weave::on_copies";
  if (operation.op == auto_functionalized) {
    add_unwrapped(shared_.reader, operation);
  } else {
    shared_.reader.node(operation);
  }
}

/// For dim=-1, PyTorch records the shape of unique_consecutive with twice the input's rank.
bool GraphReader::has_false_shapes(const Json& node, const Operation& operation) {
  if (operation.op != "aten::unique_consecutive") return false;
  const auto dim = std::ranges::find(operation.arguments, "dim", &Named::name);
  const std::vector<Json> outputs = node["outputs"].items();
  if (dim == operation.arguments.end() || !dim->value.is(-1) || outputs.empty()) return false;
  const std::optional<Json> values = outputs.front().find("as_tensor");
  const std::optional<Args> given = operation.arguments.front().value.type().shape;
  return values && given && !given->empty() && tensor_type((*values)["name"].text()).shape->size() != given->size();
}

bool GraphReader::read_inner_weight(const Json& node, const Operation& operation) {
  if (operation.op != "export::access_subclass_inner_tensor") return false;
  const std::vector<Json> inputs = node["inputs"].items();
  const std::vector<Json> outputs = node["outputs"].items();
  if (inputs.size() != 2 || outputs.size() != 1) return false;
  const std::string_view name = outputs[0]["as_tensor"]["name"].text();
  const Arg inner =
      shared_.inner_weight(operation.arguments[0].value, inputs[1]["arg"]["as_string"].text(), tensor_type(name));
  if (inner.is_none()) refuse_subclass("the tensor " + in_quotes(inputs[0]["arg"]["as_tensor"]["name"].text()));
  bind(name, inner);
  return true;
}

/// Versions differ in whether a higher-order operator's results form a list, so those are always flattened.
Args GraphReader::results(const Json& node, const Operation& operation) {
  const std::string_view op = operation.op;
  const bool without_shapes = has_false_shapes(node, operation);
  Args results;
  for (const Json& output : node["outputs"].items()) {
    if (op == "higher_order::with_effects" && results.empty()) {  // a token
      if (const auto token = output.find("as_tensor")) bind((*token)["name"].text(), {});
      results.emplace_back();
      continue;
    }
    if (op == "aten::_pack_padded_sequence" && results.size() == 1) {  // PyTorch records the data's dtype for the sizes
      const std::string_view name = output["as_tensor"]["name"].text();
      Type type = tensor_type(name);
      type.dtype = i64;
      results.push_back(new_value(name, type));
      continue;
    }
    if (const auto tensor = without_shapes ? output.find("as_tensor") : std::nullopt) {
      const std::string_view name = (*tensor)["name"].text();
      results.push_back(new_value(name, {OPW_TENSOR, tensor_type(name).dtype}));
      continue;
    }
    const Arg result = define(output);
    if (op.starts_with("higher_order::") && result.is_container()) {
      for (std::size_t i = 0; i < result.size(); ++i) results.push_back(result[i]);
    } else {
      results.push_back(result);
    }
  }
  return results;
}

Arg GraphReader::argument(const Json& json) {
  const auto [tag, content] = json.choice();
  return tagged(tag, content);
}

Arg GraphReader::tagged(std::string_view tag, const Json& content) {
  const Nested nested(shared_.depth);
  const std::string_view inner = item_tag(tag);
  if (inner.empty() || !content.is_list()) return element(tag, content);
  Args items;
  for (const Json& item : content.items()) items.push_back(tagged(inner, item));
  return Arg::container(OPW_LIST, std::move(items));
}

Arg GraphReader::element(std::string_view tag, const Json& content) {
  if (tag == "as_tensor") return value(content["name"].text());
  if (tag == "as_name") return value(content.text());
  if (tag == "as_int") return content.integer();
  if (tag == "as_float") return content.real();
  if (tag == "as_bool") return content.truth();
  if (tag == "as_none") return {};
  if (tag == "as_string") return content.text();
  if (tag == "as_sym_int" || tag == "as_sym_float" || tag == "as_sym_bool" || tag == "as_optional_tensor") {
    return argument(content);
  }
  if (tag == "as_scalar_type") return dtype_of_number(content.integer());
  if (tag == "as_layout") return layout_name(content.integer());
  if (tag == "as_memory_format") return memory_format_name(content.integer());
  if (tag == "as_device") return device_name(content);
  if (tag == "as_operator") return operator_name(content.text());
  if (tag == "as_complex") return Arg::container(OPW_COMPLEX, {content["real"].real(), content["imag"].real()});
  if (tag == "as_graph") return block(content["graph"]);
  if (tag == "as_string_to_argument") {
    Args items;
    for (const auto& [key, item] : content.members()) items.insert(items.end(), {key, argument(item)});
    return Arg::container(OPW_DICT, std::move(items));
  }
  if (tag == "as_custom_obj") refuse_object(content.text_of("class_fqn"));
  fail("the program has an argument of the unknown kind " + in_quotes(tag) +
       "; update opweave, or save with an older PyTorch");
}

Arg GraphReader::block(const Json& graph) {
  GraphReader inner(shared_, graph);
  shared_.reader.open_block();
  Args inputs;
  for (const Json& input : graph["inputs"].items()) {
    const Arg value = inner.define(input);
    // An operand that is a literal keeps its place, though nothing reads it.
    inputs.push_back(value.kind() == OPW_SOURCE ? value : shared_.reader.value({}, {OPW_NONE}));
  }
  inner.read_nodes();
  Args outputs;
  for (const Json& output : graph["outputs"].items()) outputs.push_back(inner.argument(output));
  return shared_.reader.close_block(inputs, outputs);
}

void refuse_object(std::string_view name) {
  fail("the program uses the script object " + in_quotes(name) +
       ", whose meaning is not in the file; replace it by tensors");
}

}  // namespace opweave::pt2
