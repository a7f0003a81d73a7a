// Lazy tensors across the plugin boundary, in both directions.
#pragma once

#include <functional>

#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

/// Lets a plugin read a tensor, for as long as it keeps the storage.
opw_storage storage_reading(TensorPtr tensor);

/// Runs a plugin's code. If it read such a storage in vain, this throws the cause, such as a wrong checksum.
void with_plugin_reads(const std::function<void()>& call);

/// Bytes that a plugin computes on demand. Takes over `description.data`.
StoragePtr computed_storage(const opw_storage& description);

}  // namespace opweave::impl
