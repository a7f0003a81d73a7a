// The function table that plugins get. No exception passes through it.
#include "core/plugins/context.hpp"
#include "core/plugins/options.hpp"
#include "support/cancellation.hpp"

namespace opweave::impl {
namespace {

template <class T>
T& given(T* pointer) {
  if (pointer == nullptr) throw PluginError("passed a null pointer");
  return *pointer;
}

/// Fills the fields that the plugin's version of a struct has.
template <class T>
void copy_out(T whole, T* out) {
  whole.size = std::min<std::uint32_t>(given(out).size, sizeof(T));
  std::memcpy(out, &whole, whole.size);
}

std::string_view text(const char* pointer) { return pointer != nullptr ? pointer : ""; }

void say(opw_context* cx, opw_speech what, const char* words) {
  guarded(cx, [&] {
    if (what == OPW_SAY_WARNING) {
      cx->warn(text(words));
    } else if (cx->message != text(words)) {  // a reason that is merely handed on keeps its kind
      cx->message = text(words);
      cx->why = Loss::declined;
    }
  });
}

const char* message(opw_context* cx) { return cx->message.c_str(); }

opw_status keep(opw_context* cx, Datum value, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->arena.keep(value); });
}

opw_status about(opw_context* cx, opw_question question, Datum subject, Datum* out) {
  return guarded(cx, [&] {
    if (question == OPW_ABOUT_CANCELLED) {
      given(out) = bool_datum(is_cancelled());
    } else if (question == OPW_ABOUT_OPTION) {
      given(out) = option_of(*given(cx->running).plugin, text_of(subject), cx->program.pack_options, cx->arena);
    } else {
      given(out) = cx->about(question, subject);
    }
  });
}

opw_status type_of(opw_context* cx, Datum value, opw_type* out) {
  return guarded(cx, [&] { copy_out(cx->raw_type_of(value), out); });
}

opw_status make_type(opw_context* cx, const opw_type* type, Datum* out) {
  return guarded(cx, [&] {
    cx->types.push_back(cx->recorded(sized_copy(type)));
    given(out) = handle(OPW_TYPE, cx->types.size() - 1);
  });
}

Sym applied(opw_size_op op, Sym a, Sym b) {
  switch (op) {
    case OPW_SIZE_ADD:
      return a + b;
    case OPW_SIZE_MUL:
      return a * b;
    case OPW_SIZE_FLOOR_DIV:
      return floor_div(a, b);
    case OPW_SIZE_MOD:
      return mod(a, b);
    case OPW_SIZE_MIN:
      return min(a, b);
    case OPW_SIZE_MAX:
      return max(a, b);
    case OPW_SIZE_BROADCAST:
      return broadcast(a, b);
    default:
      throw PluginError("asked for an unknown operation on sizes");
  }
}

opw_status size_op(opw_context* cx, opw_size_op op, Datum a, Datum b, Datum* out) {
  return guarded(cx, [&] {
    given(out) = size_datum(op == OPW_SIZE_OF_TENSOR ? cx->size_of_tensor(a)
                                                     : applied(op, size_of(a, cx->symbols), size_of(b, cx->symbols)));
  });
}

opw_status emit(opw_context* cx, const char* op, Datum inputs, Datum attributes, size_t outputs, Datum* out) {
  return guarded(cx, [&] {
    poll_cancellation();
    std::ranges::copy(cx->emit(text(op), items_of(inputs), attributes, outputs), &given(out));
  });
}

opw_status emit_opaque(opw_context* cx, const char* op, int32_t version, Datum inputs, Datum attributes, Datum types,
                       Datum* out) {
  return guarded(
      cx, [&] { given(out) = cx->emit_opaque(text(op), version, items_of(inputs), attributes, items_of(types)); });
}

opw_status call(opw_context* cx, const char* op, Datum arguments, Datum keywords, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->call(text(op), items_of(arguments), keywords); });
}

opw_status to_tensor(opw_context* cx, Datum value, opw_dtype dtype, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->to_tensor(value, static_cast<DType>(dtype)); });
}

opw_status constant(opw_context* cx, opw_dtype dtype, Datum shape, const void* bytes, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->constant(static_cast<DType>(dtype), items_of(shape), bytes); });
}

opw_status assume_shape(opw_context* cx, Datum tensor, Datum shape) {
  return guarded(cx, [&] { cx->assume_shape(tensor, items_of(shape)); });
}

opw_status lower_block(opw_context* cx, Datum block, Datum arguments, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->lower_block(block, items_of(arguments)); });
}

opw_status open_graph(opw_context* cx, Datum types, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->open_graph(items_of(types)); });
}

opw_status close_graph(opw_context* cx, Datum outputs, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->close_graph(outputs); });
}

opw_status read_input(opw_context* cx, uint64_t offset, void* out, uint64_t length) {
  return guarded(cx, [&] {
    poll_cancellation();
    cx->read_input(offset, {static_cast<std::byte*>(out), length});
  });
}

opw_status source_symbol(opw_context* cx, const char* name, int64_t lowest, int64_t highest, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->source_symbol(text(name), lowest, highest); });
}

opw_status source_storage(opw_context* cx, const opw_storage* storage, int64_t* out) {
  return guarded(cx, [&] { given(out) = cx->source_storage(sized_copy(storage)); });
}

opw_status source_value(opw_context* cx, const char* name, const opw_type* type, int64_t storage, Datum* out) {
  return guarded(cx, [&] {
    poll_cancellation();
    given(out) = cx->source_value(text(name), sized_copy(type), storage);
  });
}

opw_status source_node(opw_context* cx, const opw_source_node* node) {
  return guarded(cx, [&] {
    poll_cancellation();
    cx->source_node(sized_copy(node));
  });
}

opw_status open_block(opw_context* cx) {
  return guarded(cx, [&] { cx->open_block(); });
}

opw_status close_block(opw_context* cx, Datum inputs, Datum outputs, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->close_block(items_of(inputs), items_of(outputs)); });
}

opw_status source_role(opw_context* cx, opw_role role, const char* name, Datum value, Datum other) {
  return guarded(cx, [&] { cx->source_role(role, text(name), value, other); });
}

opw_status require(opw_context* cx, Datum condition, const char* words) {
  return guarded(cx, [&] { cx->require(condition, text(words)); });
}

opw_status compares(opw_context* cx, Datum comparison, int32_t must_hold) {
  return guarded(cx, [&] { cx->compares(comparison, must_hold != 0); });
}

opw_status mark(opw_context* cx, Datum* point) {
  return guarded(cx, [&] { given(point) = cx->mark(); });
}

opw_status roll_back(opw_context* cx, Datum point) {
  return guarded(cx, [&] { cx->roll_back(point); });
}

opw_status read_constant(opw_context* cx, Datum tensor, opw_dtype dtype, Datum order, opw_storage* out) {
  return guarded(cx, [&] { copy_out(cx->read_constant(tensor, static_cast<DType>(dtype), order), out); });
}

opw_status lazy_constant(opw_context* cx, const opw_storage* storage, const opw_type* type, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->lazy_constant(sized_copy(storage), sized_copy(type)); });
}

opw_status rewrite_nodes(opw_context* cx, opw_callback callback, void* data) {
  return guarded(cx, [&] { cx->rewrite_nodes(&given(callback), data); });
}

opw_status open_session(opw_context* cx, Datum tensors, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->open_session(items_of(tensors)); });
}

opw_status run_session(opw_context* cx, Datum session, Datum* out) {
  return guarded(cx, [&] { given(out) = cx->run_session(session); });
}

opw_status metric(opw_context* cx, const char* name, const char* subject, Datum value) {
  return guarded(cx, [&] { cx->metric(text(name), text(subject), value); });
}

}  // namespace

const opw_api& host_api() {
  static constexpr opw_api table{sizeof(opw_api),
                                 OPW_ABI_VERSION,
                                 add_entry,
                                 say,
                                 message,
                                 keep,
                                 about,
                                 type_of,
                                 make_type,
                                 size_op,
                                 emit,
                                 emit_opaque,
                                 call,
                                 to_tensor,
                                 constant,
                                 assume_shape,
                                 lower_block,
                                 open_graph,
                                 close_graph,
                                 read_input,
                                 source_symbol,
                                 source_storage,
                                 source_value,
                                 source_node,
                                 open_block,
                                 close_block,
                                 source_role,
                                 require,
                                 compares,
                                 mark,
                                 roll_back,
                                 read_constant,
                                 lazy_constant,
                                 rewrite_nodes,
                                 open_session,
                                 run_session,
                                 metric};
  return table;
}

}  // namespace opweave::impl
