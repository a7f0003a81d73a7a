// Which operator computes, without a write, what an in-place operator leaves in its arguments.
#pragma once

#include "exporter/passes/torch/functionalize/aliases.hpp"

namespace opweave::impl {

/// The functional form of a node that writes.
struct FunctionalVariant {
  Call call;
  const Record* record = nullptr;  ///< null if no pack declares it
  std::vector<Datum> written;
  Data typed_like_written;    ///< names of parameters
  bool writes_lists = false;  ///< their items change, and no tensor
};

/// Asks the trait of `record`, the node's own operator, or if that is null the trait of its namespace. None if the node
/// writes nothing. Throws UnclearWrite.
std::optional<FunctionalVariant> functional_variant_of(const SourceNode& node, const Record* record,
                                                       const Program& program, const Registry& registry,
                                                       Aliases& aliases);

}  // namespace opweave::impl
