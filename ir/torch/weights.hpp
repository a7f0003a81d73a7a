// The weights of a PyTorch graph, as lazy tensors.
#pragma once

#include "ir/torch/program.hpp"

namespace opweave::impl {

/// A complex one becomes pairs of reals. Both throw PluginError unless the type is whole and static.
TensorPtr cut_weight(StoragePtr storage, const RecordedType& type, std::string_view name);
/// A weight that has a type and no bytes. Reading it throws ExportError, which names the `source` that lacks it.
TensorPtr declared_weight(const RecordedType& type, std::string_view name, std::string_view source = {});
bool is_declared_weight(const SourceValue& value);

}  // namespace opweave::impl
