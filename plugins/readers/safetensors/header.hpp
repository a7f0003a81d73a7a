// The header of a safetensors file: its length in 8 bytes, and then a JSON table of the tensors that follow.
#pragma once

#include <map>
#include <opweave/reader.hpp>

namespace opweave::safetensors {

struct StoredTensor {
  std::string dtype;         ///< as the file spells it
  WeightLayout layout;       ///< whose dtype is undefined if opweave has none for it
  std::uint64_t offset = 0;  ///< from the start of the file
  std::uint64_t length = 0;
};

using Header = std::map<std::string, StoredTensor, std::less<>>;

/// Fails unless the tensors' ranges fit their shapes, and cover the rest of the file with no gap or overlap.
Header read_header(const ReadBytes& read, std::uint64_t file_size);

}  // namespace opweave::safetensors
