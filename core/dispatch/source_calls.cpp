#include "core/dispatch/source_calls.hpp"

#include <array>

#include "core/plugins/context.hpp"

namespace opweave::impl {

std::optional<std::vector<Datum>> ordered_arguments(const Schema& schema, const Call& call, Arena& arena) {
  try {
    return bind_arguments(schema, call.arguments, arena);
  } catch (const Decline&) {
    return std::nullopt;
  }
}

std::optional<Datum> ask_trait(const Program& program, const SourceNode& node, const Entry& trait, Data arguments) {
  opw_context cx(program, &node);
  return consult(cx, trait, arguments);
}

Datum describe_producer(const SourceNode& node, std::size_t result, const Registry& registry, Arena& arena) {
  const Record* record = registry.declared(node.op);
  // Under an adapter a node means something other than its operator says.
  if (record == nullptr || node.adapter) return {};
  const auto arguments = ordered_arguments(registry.schema(*record), node, arena);
  if (!arguments) return {};
  return arena.container(
      OPW_TUPLE, std::array{arena.text(node.op), arena.list(*arguments), int_datum(static_cast<std::int64_t>(result))});
}

}  // namespace opweave::impl
