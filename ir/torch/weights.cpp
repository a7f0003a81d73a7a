#include "ir/torch/weights.hpp"

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

class DeclaredWeight final : public Tensor {
 public:
  DeclaredWeight(DType dtype, Shape shape, std::string_view name, std::string_view source)
      : Tensor(dtype, std::move(shape)), name_(name), source_(source) {}

  void read(std::int64_t /*first*/, std::int64_t count, std::byte* /*out*/) const override {
    if (count == 0) return;
    if (!source_.empty())
      throw ExportError(Diagnostic::unreadable_model, cat(source_, " lacks the weight '", name_, "'"));
    throw ExportError(Diagnostic::unreadable_model,
                      cat("the weight '", name_,
                          "' has no data: it was a meta or fake tensor; export the model with its real weights, or "
                          "name a file that has it with --weights"));
  }

 private:
  std::string name_;
  std::string source_;
};

Shape static_numbers(const RecordedDims& dims, std::string_view weight) {
  Shape sizes;
  for (const std::optional<Sym>& dim : dims) {
    if (!dim || !dim->known())
      throw PluginError(cat("the weight '", weight, "' has a size or stride that is not static"));
    sizes.push_back(dim->value());
  }
  return sizes;
}

Shape shape_of_weight(const RecordedType& type, std::string_view name) {
  if (!type.shape || type.dtype == undefined)
    throw PluginError(cat("the weight '", name, "' has no shape or no dtype"));
  return static_numbers(*type.shape, name);
}

}  // namespace

TensorPtr cut_weight(StoragePtr storage, const RecordedType& type, std::string_view name) {
  Shape shape = shape_of_weight(type, name);
  Shape strides(shape.size(), 1);
  if (type.strides) {
    strides = static_numbers(*type.strides, name);
  } else {
    for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = (Sym(strides[i - 1]) * shape[i - 1]).value();
  }
  if (strides.size() != shape.size()) throw PluginError(cat("the weight '", name, "' has the wrong number of strides"));
  std::int64_t offset = static_numbers({type.offset.value_or(0)}, name).front();
  if (is_complex(type.dtype)) {
    for (std::int64_t& stride : strides) stride = (Sym(stride) * 2).value();
    offset = (Sym(offset) * 2).value();
    shape.push_back(2);
    strides.push_back(1);
  }
  return stored_tensor(std::move(storage), real_of(type.dtype), std::move(shape), std::move(strides), offset);
}

TensorPtr declared_weight(const RecordedType& type, std::string_view name, std::string_view source) {
  Shape shape = shape_of_weight(type, name);
  if (type.strides && static_numbers(*type.strides, name).size() != shape.size())
    throw PluginError(cat("the weight '", name, "' has the wrong number of strides"));
  if (is_complex(type.dtype)) shape.push_back(2);
  return std::make_shared<DeclaredWeight>(real_of(type.dtype), std::move(shape), name, source);
}

bool is_declared_weight(const SourceValue& value) {
  return dynamic_cast<const DeclaredWeight*>(value.data.get()) != nullptr;
}

}  // namespace opweave::impl
