// Reads what numpy.savez and numpy.savez_compressed write. It never unpickles.
#pragma once

#include <map>
#include <string>

#include "ir/tensors/tensor.hpp"

namespace opweave::impl {

using Arrays = std::map<std::string, TensorPtr>;

/// A complex array becomes a real one with a last axis of size 2, as in the ONNX interface. An array of anything
/// but numbers is null. Throws ExportError.
Arrays read_npz(std::span<const std::byte> file);

}  // namespace opweave::impl
