// A source node as packs see it: with its arguments in the order of its schema.
#pragma once

#include "core/plugins/registry.hpp"

namespace opweave::impl {

/// None if they do not fit: lowering then says so.
std::optional<std::vector<Datum>> ordered_arguments(const Schema& schema, const Call& call, Arena& arena);

/// What a trait says of the node, or none if it declines.
std::optional<Datum> ask_trait(const Program& program, const SourceNode& node, const Entry& trait, Data arguments);

/// The answer to OPW_ABOUT_PRODUCER for one of the node's results, which are counted through their lists.
Datum describe_producer(const SourceNode& node, std::size_t result, const Registry& registry, Arena& arena);

}  // namespace opweave::impl
