#include "core/dispatch/rule_context.hpp"

#include <ranges>

#include "core/dispatch/operands.hpp"
#include "core/dispatch/plugin_tensors.hpp"
#include "core/dispatch/source_calls.hpp"
#include "ir/builder/checks.hpp"
#include "ir/torch/dependents.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t most_outputs = 1 << 20;
/// A rule computes such a constant in memory.
constexpr std::int64_t largest_constant = std::int64_t{1} << 30;

}  // namespace

RuleContext::RuleContext(Dispatcher& dispatcher, const Entry& entry, bool direct)
    : opw_context(dispatcher.program, dispatcher.node),
      dispatcher_(dispatcher),
      builder_(dispatcher.builder),
      entry_(entry),
      direct_(direct) {}

RuleContext::RuleContext(Dispatcher& dispatcher, const Entry& entry, const Node& subject, std::size_t outputs)
    : RuleContext(dispatcher, entry, false) {
  subject_ = &subject;
  outputs_ = outputs;
}

void RuleContext::warn(std::string_view text) { dispatcher_.warn(Diagnostic::rule_warning, std::string(text)); }

Datum RuleContext::about(opw_question question, const Datum& subject) {
  switch (question) {
    case OPW_ABOUT_ARGUMENTS:
      return direct_ ? opw_context::about(question, subject) : Datum{};
    case OPW_ABOUT_RESULTS:
      if (!direct_) return {};
      return arena.map(arena.list(node->results), [&](const Datum& result) {
        return result.kind == OPW_SOURCE && dispatcher_.walk.is_live(id_of(result)) ? result : Datum{};
      });
    case OPW_ABOUT_ATTRIBUTES:
      return subject_ != nullptr ? attributes_of(builder_, *subject_, arena) : Datum{};
    case OPW_ABOUT_OUTPUTS:
      return int_datum(static_cast<std::int64_t>(outputs_));
    case OPW_ABOUT_ELEMENTS:
      return elements_of(subject);
    case OPW_ABOUT_IS_CONSTANT:
      return bool_datum(inspected(subject)->is_constant());
    case OPW_ABOUT_PRODUCER:
    case OPW_ABOUT_USES:
      if (question == OPW_ABOUT_USES && is_container(subject))
        return dispatcher_.walk.shows_dependents ? dependents_of(program, subject, arena) : arena.list({});
      if (question == OPW_ABOUT_PRODUCER && subject.kind == OPW_SOURCE) {
        const auto [producer, result] = producer_of(program, id_of(subject));
        return producer != nullptr ? describe_producer(*producer, result, dispatcher_.registry, arena) : Datum{};
      }
      return holds_value(subject) ? neighbours(question, *inspected(subject)) : Datum{};
    case OPW_ABOUT_NAME:
      return holds_value(subject) ? arena.text(inspected(subject)->name) : opw_context::about(question, subject);
    case OPW_ABOUT_MODULE_PATH:
      if (holds_value(subject)) {
        const Node* producer = inspected(subject)->producer;
        return arena.text(producer != nullptr && producer->origin != nullptr ? producer->origin->module_path : "");
      }
      return node == nullptr && builder_.origin() != nullptr ? arena.text(builder_.origin()->module_path)
                                                             : opw_context::about(question, subject);
    case OPW_ABOUT_WORKAROUND:
      return bool_datum(builder_.target().profile().workarounds.contains(text_of(subject)));
    case OPW_ABOUT_HAS_RULE: {
      const Record* record = dispatcher_.registry.declared(text_of(subject));
      return bool_datum(record != nullptr && !dispatcher_.ranking(*record, OPW_ENTRY_RULE).rules.empty());
    }
    default:
      return opw_context::about(question, subject);
  }
}

const Value* RuleContext::inspected(const Datum& tensor) {
  const std::deque<Value>& values = builder_.model().values;
  const bool is_rewrite = dispatcher_.walk.uses != nullptr;
  return is_rewrite && holds_value(tensor) && id_of(tensor) < values.size() ? &values[id_of(tensor)]
                                                                            : value_of(builder_, tensor);
}

Datum RuleContext::described(const Node* onnx_node) {
  const auto tensors = [&](const std::vector<Value*>& values) {
    std::vector<Datum> items;
    std::ranges::transform(values, std::back_inserter(items), tensor_datum);
    return arena.list(items);
  };
  // The nodes of a runtime check are not to be matched.
  if (onnx_node == nullptr || onnx_node->checks) {
    return arena.container(OPW_TUPLE,
                           std::array{arena.text(""), arena.list({}), arena.list({}), arena.container(OPW_DICT, {})});
  }
  return arena.container(OPW_TUPLE,
                         std::array{arena.text(name_for_packs(*onnx_node)), tensors(onnx_node->inputs),
                                    tensors(onnx_node->outputs), attributes_of(builder_, *onnx_node, arena)});
}

Datum RuleContext::neighbours(opw_question question, const Value& value) {
  if (question == OPW_ABOUT_PRODUCER) return described(value.producer);
  if (!dispatcher_.walk.uses) throw PluginError("it asked for the uses of a tensor, which only a rewrite can");
  std::vector<Datum> items;
  for (const Node* user : dispatcher_.walk.uses(&value)) items.push_back(described(user));
  return arena.list(items);
}

Datum RuleContext::elements_of(const Datum& tensor) {
  const Value* value = value_of(builder_, tensor);
  if (value->is_constant()) return small_elements(*value->data, arena);
  if (!value->sizes) return {};
  std::vector<Datum> items;
  for (const Sym size : *value->sizes) items.push_back(size_datum(size));
  return arena.list(items);
}

RecordedType RuleContext::type_of(const Datum& value) {
  if (value.kind == OPW_SOURCE) {
    const RecordedType& recorded = source(value).type;
    return dispatcher_.walk.type_of ? dispatcher_.walk.type_of(id_of(value)) : dispatcher_.sizes.translate(recorded);
  }
  if (!holds_value(value)) return opw_context::type_of(value);
  const Type& type = inspected(value)->type;
  RecordedType result{.kind = value.kind == OPW_COMPLEX_TENSOR ? OPW_TENSOR : value.kind, .dtype = type.dtype};
  if (type.dims) result.shape = RecordedDims(type.dims->begin(), type.dims->end());
  if (value.kind == OPW_COMPLEX_TENSOR) {
    result.dtype = promote(type.dtype, c64);
    if (result.shape && !result.shape->empty()) result.shape->pop_back();
  }
  return result;
}

opw_type RuleContext::raw_type_of(const Datum& value) {
  if (value.kind != OPW_TENSOR) return opw_context::raw_type_of(value);
  // Rules ask for the same tensor's type again and again, and the arena never shrinks.
  const Value* tensor = inspected(value);
  auto& [dims, shape] = dispatcher_.shapes[tensor->id];
  if (dims != tensor->type.dims) {
    dims = tensor->type.dims;
    shape = opw_context::raw_type_of(value).shape;
  }
  return {.size = sizeof(opw_type),
          .kind = OPW_TENSOR,
          .dtype = static_cast<opw_dtype>(tensor->type.dtype),
          .shape = shape};
}

Sym RuleContext::size_of_tensor(const Datum& tensor) { return builder_.size_from(value_of(builder_, tensor)); }

std::vector<Datum> RuleContext::emit(std::string_view op, Data inputs, const Datum& attributes, std::size_t outputs) {
  if (outputs == 0 || outputs > most_outputs) throw PluginError(cat("asked ", op, " for ", outputs, " outputs"));
  const Target& target = builder_.target();
  if (const Entry* change = dispatcher_.registry.changed_since(op, entry_.since, target.opset())) {
    throw Decline(Loss::blacklist, cat("emits ", op, ", which '", change->plugin->name,
                                       "' blacklists for rules older than opset ", change->since, ": ", change->text));
  }
  const bool repeats = op.empty() && subject_ != nullptr;
  const Node named = repeats ? *subject_ : node_named(op);
  const std::string domain(target.domain_for(named.domain, named.op));
  Node made = make_node(builder_, name_for_packs(named), inputs, attributes, target.schema(domain, named.op));
  if (repeats) made.attributes = named.attributes;
  made.domain = domain;
  std::vector<Datum> results;
  for (const Value* value : builder_.emit(std::move(made), outputs)) results.push_back(tensor_datum(value));
  return results;
}

Datum RuleContext::emit_opaque(std::string_view op, int version, Data inputs, const Datum& attributes,
                               Data output_types) {
  Node opaque = make_node(builder_, op, inputs, attributes, nullptr);
  if (opaque.domain.empty() || output_types.empty())
    throw PluginError("an undeclared operator needs a domain of its own and an output");
  if (const int imported = builder_.model().opsets.try_emplace(opaque.domain, version).first->second;
      imported != version) {
    throw Decline(Loss::opset,
                  cat("needs version ", version, " of ", opaque.domain, ", and the model has version ", imported));
  }
  std::vector<Type> outputs;
  for (const Datum& type : output_types) outputs.push_back(usable_type(type));
  std::vector<Datum> results;
  for (const Value* value : builder_.emit_opaque(std::move(opaque), outputs)) results.push_back(tensor_datum(value));
  return arena.list(results);
}

Datum RuleContext::call(std::string_view op, Data arguments, const Datum& keywords) {
  std::vector<Argument> all;
  for (const Datum& argument : arguments) all.push_back({{}, arena.keep(argument)});
  const Data named = items_of(keywords);
  for (std::size_t i = 0; i + 1 < named.size(); i += 2) all.push_back({text_of(named[i]), arena.keep(named[i + 1])});
  return dispatcher_.call(op, all);
}

Datum RuleContext::to_tensor(const Datum& value, DType dtype) {
  return tensor_datum(impl::to_tensor(builder_, value, dtype));
}

Datum RuleContext::constant(DType dtype, Data shape, const void* bytes) {
  if (bytes_of(dtype) == 0 || is_complex(dtype)) throw PluginError("a constant needs a real dtype");
  Shape sizes;
  Sym length = bytes_of(dtype);
  for (const Datum& size : shape) {
    if (size.kind != OPW_INT || size.as.i < 0) throw PluginError("a constant needs static sizes");
    sizes.push_back(size.as.i);
    length = length * size.as.i;
  }
  if (length.value() > largest_constant) throw Decline("it would need a constant of more than 1 GiB");
  if (bytes == nullptr && length != 0) throw PluginError("a constant has a null address");
  const auto* first = static_cast<const std::byte*>(bytes);
  return tensor_datum(builder_.constant(tensor_of_bytes(dtype, std::move(sizes), {first, first + length.value()})));
}

opw_storage RuleContext::read_constant(const Datum& tensor, DType dtype, const Datum& order) {
  const Value* value = value_of(builder_, tensor);
  if (!value->is_constant()) throw Decline("needs a constant");
  if (bytes_of(dtype) == 0 || is_complex(dtype)) throw PluginError("a constant needs a real dtype");
  Shape axes;
  for (const Datum& axis : items_of(order)) axes.push_back(axis.as.i);
  if (order.kind != OPW_NONE && !std::ranges::is_permutation(axes, std::views::iota(std::int64_t{0}, value->rank())))
    throw PluginError("the order of a constant's axes is no permutation");
  return storage_reading(converted(axes.empty() ? value->data : permuted(value->data, axes), dtype));
}

Datum RuleContext::lazy_constant(const opw_storage& storage, const opw_type& type) {
  const StoragePtr bytes = computed_storage(storage);
  const auto numbers = [](const Datum& list) {
    Shape sizes;
    for (const Datum& size : items_of(list)) {
      if (size.kind != OPW_INT) throw PluginError("a constant needs static sizes and strides");
      sizes.push_back(size.as.i);
    }
    return sizes;
  };
  TensorPtr data = stored_tensor(bytes, recorded(type).dtype, numbers(type.shape), numbers(type.strides),
                                 type.offset.kind == OPW_INT ? type.offset.as.i : 0);
  return tensor_datum(builder_.model().add_constant(std::move(data), storage.name != nullptr ? storage.name : ""));
}

void RuleContext::assume_shape(const Datum& tensor, Data shape) {
  Value* value = value_of(builder_, tensor);
  const auto contradiction = [&] {
    return PluginError(cat("assumed a shape that contradicts ", to_text(value->type)));
  };
  if (value->type.dims && value->type.dims->size() != shape.size()) throw contradiction();
  Dims dims;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Sym own = value->type.dims ? (*value->type.dims)[i] : symbols.unknown();
    const Sym assumed = shape[i].kind == OPW_NONE ? own : size_of(shape[i], symbols);
    if (own.known() && assumed.known() && own != assumed) throw contradiction();
    dims.push_back(own.known() ? own : assumed);
  }
  builder_.refine(value, std::move(dims));
}

Datum RuleContext::lower_block(const Datum& source_block, Data arguments) {
  const Block& body = block(source_block);
  if (arguments.size() != body.inputs.size()) {
    throw Decline(cat("a subgraph with ", body.inputs.size(), " inputs gets ", arguments.size()));
  }
  return arena.list(dispatcher_.walk.lower_block(body, items_of(arena.keep(arena.list(arguments)))));
}

Type RuleContext::usable_type(const Datum& type) {
  RecordedType stated = type_of(type);
  if (stated.dtype == undefined && stated.kind != OPW_SIZE)
    throw Decline("needs a value whose dtype is known at export");
  return graph_type(stated, symbols);
}

Datum RuleContext::open_graph(Data input_types) {
  std::vector<Type> stated;
  for (const Datum& type : input_types) stated.push_back(usable_type(type));
  open_graphs_.emplace_back(builder_.model().graphs.size(), builder_.model().conditions.size());
  builder_.open_graph();
  std::vector<Datum> inputs;
  inputs.reserve(stated.size());
  for (Type& type : stated) inputs.push_back(tensor_datum(builder_.input(std::move(type))));
  return arena.list(inputs);
}

Datum RuleContext::close_graph(const Datum& outputs) {
  if (open_graphs_.empty()) throw PluginError("closed a subgraph that it did not open");
  const auto [index, conditions] = open_graphs_.back();
  open_graphs_.pop_back();
  std::vector<Value*> values;
  try {
    if (outputs.kind != OPW_NONE) {
      for (const Datum& output : is_container(outputs) ? items_of(outputs) : Data(&outputs, 1))
        values.push_back(to_output(builder_, output));
      attach_checks(builder_, values);
    } else {
      builder_.model().conditions.resize(conditions);
    }
  } catch (...) {
    builder_.close_graph({});
    throw;
  }
  builder_.close_graph(std::move(values));
  return handle(OPW_GRAPH, index);
}

void RuleContext::require(const Datum& condition, std::string_view text) {
  dispatcher_.conditions.require(condition, text, node != nullptr ? *node : SourceNode());
}

Datum RuleContext::mark() {
  marks_.emplace_back(dispatcher_.mark(), open_graphs_.size());
  return int_datum(std::ssize(marks_) - 1);
}

void RuleContext::roll_back(const Datum& point) {
  if (point.kind != OPW_INT || point.as.i < 0 || point.as.i >= std::ssize(marks_))
    throw PluginError("rolled back to a point that mark did not give, or that is already undone");
  marks_.resize(static_cast<std::size_t>(point.as.i) + 1);
  const auto& [state, graphs] = marks_.back();
  if (graphs > open_graphs_.size()) throw PluginError("rolled back into a subgraph that is closed");
  open_graphs_.resize(graphs);
  dispatcher_.roll_back(state);
}

void RuleContext::compares(const Datum& comparison, bool must_hold) {
  if (!builder_.collects_facts()) return;
  try {
    builder_.note({must_hold ? SizeFact::Kind::implied : SizeFact::Kind::compared, comparison_in(comparison, symbols)});
  } catch (const Decline&) {
    return;  // a number near the end of int64 is no size's neighbour
  }
}

}  // namespace opweave::impl
