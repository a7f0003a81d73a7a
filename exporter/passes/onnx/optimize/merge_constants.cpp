// Stores each constant once.
#include <typeinfo>

#include "exporter/passes/onnx/optimize/optimizer.hpp"

namespace opweave::impl::optimizer {
namespace {

/// Two weights are one only if they are tied. Those that merely happen to be equal keep their own names.
std::size_t key_of(const Tensor& data, bool weight) {
  return weight ? data.lazy_hash() ^ hash_of(data) * 31 : hash_of(data);
}

bool is_tied(const Tensor& a, const Tensor& b) {
  return identical(a, b) && typeid(a) == typeid(b) && a.same_lazy_tensor(b);
}

}  // namespace

Value* Constants::find(const Tensor& data, bool weight, std::size_t hash) const {
  for (auto [it, end] = by_hash_.equal_range(hash); it != end; ++it) {
    const Value& other = *it->second;
    if (is_weight(other) == weight && (weight ? is_tied(data, *other.data) : identical(data, *other.data))) {
      return it->second;
    }
  }
  return nullptr;
}

Value* Constants::add(TensorPtr data, std::string name) {
  const bool weight = !name.empty() && is_floating(data->dtype());
  const std::size_t hash = key_of(*data, weight);
  if (Value* found = find(*data, weight, hash)) return found;
  return by_hash_.emplace(hash, model_.add_constant(std::move(data), std::move(name)))->second;
}

void Constants::merge() {
  std::unordered_map<const Value*, Value*> kept;
  for_each_use(model_.main(), [&](Value*& value) {
    if (!value->is_constant()) return;
    Value*& first = kept[value];
    if (first == nullptr) {
      const std::size_t hash = key_of(*value->data, is_weight(*value));
      first = find(*value->data, is_weight(*value), hash);
      if (first == nullptr) first = by_hash_.emplace(hash, value)->second;
    }
    value = first;
  });
}

}  // namespace opweave::impl::optimizer

namespace opweave::impl {

bool merge_constants(Model& model, PassContext& cx) {
  optimizer::state_of(model, cx).constants.merge();
  return true;
}

}  // namespace opweave::impl
