#include "weights.hpp"

namespace opweave::pt2 {
namespace {

using Kind = Pickled::Kind;

/// Flattens as PyTorch does. `budget` counts the objects, since sharing can make a small pickle a huge tree.
void add_leaves(const Pickled& object, std::vector<const Pickled*>& leaves, std::size_t& budget, int depth) {
  if (depth > most_nesting || budget-- == 0) fail("the example inputs are too deeply nested");
  if (object.kind == Kind::call && !object[0].text.starts_with("torch.")) {
    // A dataclass has its fields as its state, and a named tuple as its arguments.
    add_leaves(*object.items.back(), leaves, budget, depth + 1);
    return;
  }
  if (object.kind != Kind::sequence && object.kind != Kind::dict) {
    leaves.push_back(&object);
    return;
  }
  const std::size_t step = object.kind == Kind::dict ? 2 : 1;
  for (std::size_t i = step - 1; i < object.items.size(); i += step) add_leaves(object[i], leaves, budget, depth + 1);
}

/// The host stops at a weight that does not fit its storage, which an example must never cause.
bool fits_its_storage(const SavedTensor& tensor) {
  const auto& [dtype, shape, strides, offset] = tensor.layout;
  if (strides.size() != shape.size()) return false;
  // In doubles nothing overflows, and all that passes is exact.
  auto last = static_cast<double>(offset);
  double bytes = bytes_of(dtype);
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] < 0 || strides[i] < 0) return false;
    last += static_cast<double>(shape[i] - 1) * static_cast<double>(strides[i]);
    bytes *= static_cast<double>(std::max<std::int64_t>(shape[i], 1));
  }
  const auto available = static_cast<double>(tensor.member->size);
  const bool inside = std::ranges::count(shape, 0) > 0 || (last + 1) * bytes_of(dtype) <= available;
  return offset >= 0 && inside && bytes <= std::max<double>(available, free_inflated_bytes);
}

}  // namespace

bool has_type(const WeightLayout& layout, const Type& type) {
  return type.kind == OPW_TENSOR && type.dtype == layout.dtype && type.shape &&
         std::ranges::equal(*type.shape, layout.shape, [](const Arg& recorded, std::int64_t size) {
           return recorded.kind() != OPW_INT || recorded.same_as(size);
         });
}

Arg Weights::add(const std::string& name, const SavedTensor& tensor) {
  auto found = storages_.find(tensor.member);
  if (found == storages_.end()) {
    const Region bytes = tensor.zip->region(*tensor.member);
    const auto read = [bytes](std::uint64_t offset, std::span<std::byte> out) { bytes.read(offset, out); };
    const std::optional<std::uint64_t> offset = bytes.input_offset();
    const StorageId storage = offset ? reader_.storage(name, *offset, bytes.size(), tensor.member->crc32)
                                     : reader_.storage(name, read, bytes.size(), tensor.member->crc32);
    found = storages_.emplace(tensor.member, storage).first;
  }
  return reader_.weight(name, found->second, tensor.layout);
}

void Weights::add_examples(Archive& archive, const Args& inputs) {
  try {
    const TorchSave* save = archive.example_inputs();
    if (save == nullptr) return;
    std::vector<const Pickled*> leaves;
    std::size_t budget = most_pickle_steps;
    add_leaves(save->root(), leaves, budget, 0);
    if (leaves.size() != inputs.size()) return;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].is_none()) add_example(*save, *leaves[i], inputs[i]);
    }
  } catch (const Failed&) {  // NOLINT(bugprone-empty-catch): they may be of any class, and an export needs none
  }
}

void Weights::add_example(const TorchSave& save, const Pickled& leaf, const Arg& input) {
  const Type type = input.type();
  if (type.kind == OPW_TENSOR) {
    const SavedTensor tensor = save.tensor(leaf, "an example input", true);
    if (has_type(tensor.layout, type) && fits_its_storage(tensor)) reader_.example(input, add("example input", tensor));
  } else if (leaf.kind == Kind::integer) {
    reader_.example(input, leaf.integer);
  } else if (leaf.kind == Kind::truth) {
    reader_.example(input, leaf.integer != 0);
  } else if (leaf.kind == Kind::real) {
    reader_.example(input, leaf.real);
  }
}

}  // namespace opweave::pt2
