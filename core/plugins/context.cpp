#include "core/plugins/context.hpp"

#include "core/plugins/activity.hpp"
#include "support/cancellation.hpp"
#include "support/text.hpp"

using namespace opweave;
using namespace opweave::impl;

namespace {

[[noreturn]] void not_offered(std::string_view function) {
  throw PluginError(cat("called ", function, ", which this kind of callback cannot use"));
}

Datum optional_size(const std::optional<Sym>& size) { return size ? size_datum(*size) : Datum{}; }

Datum dims_datum(const std::optional<RecordedDims>& dims, Arena& arena) {
  if (!dims) return {};
  std::vector<Datum> items;
  for (const std::optional<Sym>& dim : *dims) items.push_back(optional_size(dim));
  return arena.list(items);
}

}  // namespace

Datum opw_context::run(const Entry& entry, Data arguments) {
  poll_cancellation();
  const Activity activity(entry.plugin->name.c_str(), entry.name.c_str());
  running = &entry;
  Datum result{};
  opw_status status = OPW_FAILED;
  try {
    status = entry.callback(entry.data.get(), this, arguments.data(), arguments.size(), &result);
  } catch (const std::exception& error) {  // from a plugin in C++ that does without the wrapper
    message = error.what();
  } catch (...) {
    message = "it threw something that is not a std::exception";
  }
  if (pending) std::rethrow_exception(std::exchange(pending, nullptr));
  if (status == OPW_OK) return result;
  if (message.empty()) message = "it gave no reason";
  if (status == OPW_DECLINED) throw Decline(why, message);
  throw PluginError(message);
}

Datum opw_context::about(opw_question question, const Datum& subject) {
  if (question == OPW_ABOUT_BOUNDS) {
    const Sym size = size_of(subject, symbols);
    const std::int64_t lowest = size.lowest() == -unbounded ? std::numeric_limits<std::int64_t>::min() : size.lowest();
    return arena.container(OPW_TUPLE, std::array{int_datum(lowest), int_datum(size.highest())});
  }
  if (question == OPW_ABOUT_BLOCK) {
    std::vector<Datum> inputs;
    for (const SourceId id : block(subject).inputs) inputs.push_back(source_datum(id));
    return arena.container(OPW_TUPLE, std::array{arena.list(inputs), arena.list(block(subject).outputs)});
  }
  if (node == nullptr) return question <= OPW_ABOUT_MODULE_PATH ? arena.text("") : Datum{};
  switch (question) {
    case OPW_ABOUT_OPERATOR:
      return arena.text(node->op);
    case OPW_ABOUT_NAME:
      return arena.text(node->name);
    case OPW_ABOUT_MODULE_PATH:
      return arena.text(node->meta("module"));
    case OPW_ABOUT_METADATA:
      return node->metadata;
    case OPW_ABOUT_RESULTS:
      return arena.list(node->results);
    case OPW_ABOUT_ARGUMENTS: {
      std::vector<Datum> items;
      for (const Argument& argument : node->arguments)
        items.insert(items.end(), {arena.text(argument.name), argument.value});
      return arena.container(OPW_DICT, items);
    }
    default:
      return {};
  }
}

RecordedType opw_context::type_of(const Datum& value) {
  if (value.kind == OPW_TYPE && id_of(value) < types.size()) return types[id_of(value)];
  if (value.kind == OPW_INT || value.kind == OPW_SIZE)
    return {.kind = OPW_SIZE, .dtype = i64, .value = size_of(value, symbols)};
  if (is_literal(value)) return {.kind = OPW_NUMBER, .dtype = value.kind == OPW_BOOL ? boolean : f64};
  if (value.kind != OPW_SOURCE) throw Decline("needs a tensor");
  return source(value).type;
}

opw_type opw_context::raw_type_of(const Datum& value) {
  const RecordedType type = type_of(value);
  return {sizeof(opw_type),
          type.kind,
          static_cast<opw_dtype>(type.dtype),
          dims_datum(type.shape, arena),
          dims_datum(type.strides, arena),
          optional_size(type.offset),
          optional_size(type.value)};
}

RecordedType opw_context::recorded(const opw_type& type) const {
  const auto size = [&](const Datum& datum) {
    return datum.kind == OPW_NONE ? std::nullopt : std::optional(size_of(datum, symbols));
  };
  const auto dims = [&](const Datum& list) -> std::optional<RecordedDims> {
    if (!is_container(list)) return std::nullopt;
    RecordedDims sizes;
    for (const Datum& item : items_of(list)) sizes.push_back(size(item));
    return sizes;
  };
  const auto dtype = static_cast<DType>(type.dtype);
  if (dtype != undefined && bytes_of(dtype) == 0) throw PluginError(cat("there is no dtype ", type.dtype));
  return {type.kind, dtype, dims(type.shape), dims(type.strides), size(type.offset), size(type.value)};
}

const SourceValue& opw_context::source(const Datum& value) const {
  if (value.kind != OPW_SOURCE || id_of(value) >= program.values.size())
    throw PluginError("a handle is no source value");
  return program.values[id_of(value)];
}

const Block& opw_context::block(const Datum& value) const {
  if (value.kind != OPW_BLOCK || id_of(value) == 0 || id_of(value) >= program.blocks.size())
    throw PluginError("a handle is no block");
  return program.blocks[id_of(value)];
}

void opw_context::warn(std::string_view) {}
Sym opw_context::size_of_tensor(const Datum&) { not_offered("size_op on a tensor"); }
std::vector<Datum> opw_context::emit(std::string_view, Data, const Datum&, std::size_t) { not_offered("emit"); }
Datum opw_context::emit_opaque(std::string_view, int, Data, const Datum&, Data) { not_offered("emit_opaque"); }
Datum opw_context::call(std::string_view, Data, const Datum&) { not_offered("call"); }
Datum opw_context::to_tensor(const Datum&, DType) { not_offered("to_tensor"); }
Datum opw_context::constant(DType, Data, const void*) { not_offered("constant"); }
void opw_context::assume_shape(const Datum&, Data) { not_offered("assume_shape"); }
Datum opw_context::lower_block(const Datum&, Data) { not_offered("lower_block"); }
Datum opw_context::open_graph(Data) { not_offered("open_graph"); }
Datum opw_context::close_graph(const Datum&) { not_offered("close_graph"); }
void opw_context::require(const Datum&, std::string_view) { not_offered("require"); }
opw_storage opw_context::read_constant(const Datum&, DType, const Datum&) { not_offered("read_constant"); }
Datum opw_context::lazy_constant(const opw_storage&, const opw_type&) { not_offered("lazy_constant"); }
void opw_context::rewrite_nodes(opw_callback, void*) { not_offered("rewrite_nodes"); }
Datum opw_context::open_session(Data) { not_offered("open_session"); }
Datum opw_context::run_session(const Datum&) { not_offered("run_session"); }
void opw_context::metric(std::string_view, std::string_view, const Datum&) { not_offered("metric"); }
void opw_context::read_input(std::uint64_t, std::span<std::byte>) { not_offered("read_input"); }
Datum opw_context::source_symbol(std::string_view, std::int64_t, std::int64_t) { not_offered("source_symbol"); }
std::int64_t opw_context::source_storage(const opw_storage&) { not_offered("source_storage"); }
Datum opw_context::source_value(std::string_view, const opw_type&, std::int64_t) { not_offered("source_value"); }
void opw_context::source_node(const opw_source_node&) { not_offered("source_node"); }
void opw_context::open_block() { not_offered("open_block"); }
Datum opw_context::close_block(Data, Data) { not_offered("close_block"); }
void opw_context::source_role(opw_role, std::string_view, const Datum&, const Datum&) { not_offered("source_role"); }

Datum opweave::impl::small_elements(const Tensor& tensor, Arena& arena) {
  constexpr std::int64_t most_elements = 4096;
  const DType dtype = tensor.dtype();
  if (tensor.numel() > most_elements || (is_floating(dtype) && bytes_of(dtype) == 1)) return {};
  std::vector<Datum> items;
  if (is_floating(dtype)) {
    for (const double element : tensor.reals()) items.push_back(float_datum(element));
  } else {
    for (const std::int64_t element : tensor.integers()) {
      items.push_back(dtype == boolean ? bool_datum(element != 0) : int_datum(element));
    }
  }
  return arena.list(items);
}

ExportError opweave::impl::blame(const Entry& entry, std::string_view fault) {
  std::string_view what = "a callback";
  if (entry.kind == OPW_ENTRY_RULE) what = "the rule";
  if (entry.kind == OPW_ENTRY_EXPANSION) what = "the expansion";
  if (entry.kind == OPW_ENTRY_PATTERN) what = "a pattern";
  if (entry.kind == OPW_ENTRY_REWRITE) what = "a rewrite";
  return {Diagnostic::faulty_pack,
          cat(what, " for ", entry.name, " in pack '", entry.plugin->name, "' failed: ", fault)};
}

std::optional<Datum> opweave::impl::consult(opw_context& cx, const Entry& entry, Data arguments) {
  try {
    return cx.run(entry, arguments);
  } catch (const Decline&) {
    return std::nullopt;
  } catch (const PluginError& fault) {
    throw blame(entry, fault.what());
  }
}
