// The host's side of a callback. Each pass derives the context that it gives to its kind of callback.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>

#include "core/plugins/plugin.hpp"
#include "ir/torch/program.hpp"
#include "support/errors.hpp"

/// One method for each function of opw_api. They throw Decline, PluginError or ExportError; one that a pass does not
/// offer is a PluginError.
struct opw_context {
  using Datum = opweave::impl::Datum;
  using Data = opweave::impl::Data;

  explicit opw_context(const opweave::impl::Program& program, const opweave::impl::SourceNode* node = nullptr)
      : program(program), arena(*program.arena), symbols(*program.symbols), node(node) {}
  opw_context(const opw_context&) = delete;
  opw_context& operator=(const opw_context&) = delete;
  virtual ~opw_context() = default;

  /// Runs a callback, and turns its status back into an exception.
  Datum run(const opweave::impl::Entry& entry, Data arguments);

  virtual void warn(std::string_view text);
  virtual Datum about(opw_question question, const Datum& subject);
  virtual opweave::impl::RecordedType type_of(const Datum& value);
  /// type_of, as the C interface has it.
  virtual opw_type raw_type_of(const Datum& value);
  virtual opweave::impl::Sym size_of_tensor(const Datum& tensor);

  virtual std::vector<Datum> emit(std::string_view op, Data inputs, const Datum& attributes, std::size_t outputs);
  virtual Datum emit_opaque(std::string_view op, int version, Data inputs, const Datum& attributes, Data output_types);
  virtual Datum call(std::string_view op, Data arguments, const Datum& keywords);
  virtual Datum to_tensor(const Datum& value, opweave::DType dtype);
  virtual Datum constant(opweave::DType dtype, Data shape, const void* bytes);
  virtual void assume_shape(const Datum& tensor, Data shape);
  virtual Datum lower_block(const Datum& block, Data arguments);
  virtual Datum open_graph(Data input_types);
  virtual Datum close_graph(const Datum& outputs);
  virtual void require(const Datum& condition, std::string_view text);
  /// Only the analysis of sizes listens.
  virtual void compares(const Datum& /*comparison*/, bool /*must_hold*/) {}
  /// A callback that cannot emit has nothing to undo.
  virtual Datum mark() { return {}; }
  virtual void roll_back(const Datum& /*point*/) {}

  virtual opw_storage read_constant(const Datum& tensor, opweave::DType dtype, const Datum& order);
  virtual Datum lazy_constant(const opw_storage& storage, const opw_type& type);

  virtual void rewrite_nodes(opw_callback callback, void* data);
  virtual Datum open_session(Data tensors);
  virtual Datum run_session(const Datum& session);
  virtual void metric(std::string_view name, std::string_view subject, const Datum& value);

  virtual void read_input(std::uint64_t offset, std::span<std::byte> out);
  virtual Datum source_symbol(std::string_view name, std::int64_t lowest, std::int64_t highest);
  virtual std::int64_t source_storage(const opw_storage& storage);
  virtual Datum source_value(std::string_view name, const opw_type& type, std::int64_t storage);
  virtual void source_node(const opw_source_node& description);
  virtual void open_block();
  virtual Datum close_block(Data inputs, Data outputs);
  virtual void source_role(opw_role role, std::string_view name, const Datum& value, const Datum& other);

  [[nodiscard]] opweave::impl::RecordedType recorded(const opw_type& type) const;
  /// Of an OPW_SOURCE and an OPW_BLOCK. Both throw PluginError for anything else.
  [[nodiscard]] const opweave::impl::SourceValue& source(const Datum& value) const;
  [[nodiscard]] const opweave::impl::Block& block(const Datum& value) const;

  const opweave::impl::Program& program;
  opweave::impl::Arena& arena;
  opweave::impl::Symbols& symbols;
  /// The current source node, if there is one.
  const opweave::impl::SourceNode* node;
  /// The callback that `run` has called.
  const opweave::impl::Entry* running = nullptr;
  /// What make_type was given.
  std::vector<opweave::impl::RecordedType> types;

  /// Guards the next three: a storage's callback may fail in read_input on any thread.
  std::mutex failing;
  std::string message;
  opweave::Loss why = opweave::Loss::declined;
  /// What a plugin must not swallow: it is thrown again when the callback returns.
  std::exception_ptr pending;
};

namespace opweave::impl {

const opw_api& host_api();

/// Runs the host's side of a call from a plugin, and turns what it throws into a status.
template <class Work>
opw_status guarded(opw_context* cx, Work&& work) {
  try {
    work();
    return OPW_OK;
  } catch (const Decline& decline) {
    const std::scoped_lock lock(cx->failing);
    cx->message = decline.what();
    cx->why = decline.why();
    return OPW_DECLINED;
  } catch (const PluginError& fault) {
    const std::scoped_lock lock(cx->failing);
    cx->message = fault.what();
    return OPW_FAILED;
  } catch (...) {
    const std::scoped_lock lock(cx->failing);
    if (!cx->pending) cx->pending = std::current_exception();
    return OPW_FAILED;
  }
}

/// A struct of the C interface, with zeros for the fields that its maker did not know of.
template <class T>
T sized_copy(const T* given) {
  if (given == nullptr) throw PluginError("a struct has a null address");
  T copy{};
  std::memcpy(&copy, given, std::min<std::size_t>(given->size, sizeof(T)));
  return copy;
}

/// The answer to OPW_ABOUT_ELEMENTS for a constant.
Datum small_elements(const Tensor& tensor, Arena& arena);

/// The ExportError for a PluginError in one of a plugin's callbacks.
ExportError blame(const Entry& entry, std::string_view fault);

/// Runs a trait or a pattern. None if it declines; a PluginError is blamed on its pack.
std::optional<Datum> consult(opw_context& cx, const Entry& entry, Data arguments);

}  // namespace opweave::impl
