// Hands an archive's tensors to the host, unread.
#pragma once

#include "archive.hpp"

namespace opweave::pt2 {

/// Whether a saved tensor has the dtype and the static sizes that the graph records.
bool has_type(const WeightLayout& layout, const Type& type);

class Weights {
 public:
  explicit Weights(Reader& reader) : reader_(reader) {}

  Arg add(const std::string& name, const SavedTensor& tensor);
  /// Adds what can be read of the example inputs. `inputs` has one entry a leaf, with none for a baked-in one.
  void add_examples(Archive& archive, const Args& inputs);

 private:
  void add_example(const TorchSave& save, const Pickled& leaf, const Arg& input);

  Reader& reader_;
  std::map<const Member*, StorageId> storages_;
};

}  // namespace opweave::pt2
