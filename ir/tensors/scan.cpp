#include "ir/tensors/scan.hpp"

#include <algorithm>

#include "ir/tensors/kernels.hpp"
#include "ir/tensors/lazy.hpp"
#include "ir/tensors/storage.hpp"

namespace opweave::impl {

bool has_finite_above(const Tensor& tensor, float limit) {
  expect(tensor.dtype() == f32, "only float32 can be scanned");
  const TensorPtr reordered = in_stored_order(tensor);
  const Tensor& source = reordered ? *reordered : tensor;
  std::vector<const Storage*> storages;
  source.list_storages(storages);
  for (const Storage* storage : storages) storage->defer_check();

  const std::int64_t step = staged_elements(source);
  Scratch scratch;
  bool found = false;
  for (std::int64_t first = 0; first < source.numel() && !found; first += step) {
    const std::int64_t count = std::min(step, source.numel() - first);
    std::byte* floats = scratch.reserve(count * bytes_of(f32));
    source.read(first, count, floats);
    found = any_finite_above(floats, count, limit);
  }
  for (const Storage* storage : storages) storage->verify();
  return found;
}

}  // namespace opweave::impl
