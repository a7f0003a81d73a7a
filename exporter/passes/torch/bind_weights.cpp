// Gives the weights that a reader only declared their bytes, from a weight source.
#include <algorithm>

#include "core/plugins/context.hpp"
#include "exporter/passes/common/passes.hpp"
#include "ir/onnx/operands.hpp"
#include "ir/torch/weights.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Adds the weights that a source makes to `found`.
class WeightSourceContext final : public opw_context {
 public:
  explicit WeightSourceContext(Program& found) : opw_context(found), found_(found) {}

  std::int64_t source_storage(const opw_storage& storage) override {
    storages_.push_back(make_storage(nullptr, storage));
    return std::ssize(storages_) - 1;
  }

  Datum source_value(std::string_view name, const opw_type& type, std::int64_t storage) override {
    if (storage < 0 || storage >= std::ssize(storages_)) throw PluginError("a weight has no storage");
    SourceValue value{.name = std::string(name), .type = recorded(type), .storage = storage};
    value.data = cut_weight(storages_[static_cast<std::size_t>(storage)], value.type, name);
    return source_datum(found_.add_value(std::move(value)));
  }

 private:
  Program& found_;
  std::vector<StoragePtr> storages_;
};

using WeightsByName = std::map<std::string, SourceValue, std::less<>>;

/// Asks each source until one knows the kind.
WeightsByName weights_from_source(const std::vector<SourceValue*>& wanted, const PassContext& cx) {
  const std::string& source = cx.config.weights;
  for (const Entry* entry : cx.registry.all(OPW_ENTRY_WEIGHTS)) {
    Program found;
    found.pack_options = cx.config.pack_options;
    WeightSourceContext context(found);
    std::vector<Datum> names;
    names.reserve(wanted.size());
    for (const SourceValue* weight : wanted) names.push_back(found.arena->text(weight->name));
    try {
      const Data given = items_of(context.run(*entry, std::array{found.arena->text(source), found.arena->list(names)}));
      WeightsByName weights;
      for (std::size_t i = 0; i + 1 < given.size(); i += 2)
        weights.emplace(text_of(given[i]), context.source(given[i + 1]));
      return weights;
    } catch (const Decline&) {
      continue;
    } catch (const PluginError& fault) {
      throw ExportError(Diagnostic::unreadable_model, cat(source, ": ", fault.what()));
    }
  }
  throw ExportError(Diagnostic::unreadable_model,
                    cat(source, ": no plugin reads weights from this; give --weights a .safetensors file"));
}

std::string weight_type_text(const RecordedType& type) {
  std::vector<std::string> sizes;
  for (const std::optional<Sym>& size : type.shape.value_or(RecordedDims{})) sizes.push_back(size.value_or(0).text());
  return cat(type.dtype, '[', join(sizes, ", "), ']');
}

}  // namespace

bool bind_weights(Program& program, PassContext& cx) {
  if (cx.config.weights.empty()) return false;
  std::vector<SourceValue*> declared;
  std::int64_t first_storage = 0;
  for (SourceValue& value : program.values) {
    if (is_declared_weight(value)) declared.push_back(&value);
    first_storage = std::max(first_storage, value.storage + 1);
  }
  if (declared.empty()) {
    cx.problems.push_back({.id = Diagnostic::bad_config,
                           .severity = Severity::warning,
                           .message = "--weights has no effect, since the program holds all its weights"});
    return false;
  }
  const WeightsByName found = weights_from_source(declared, cx);
  for (SourceValue* weight : declared) {
    const auto entry = found.find(weight->name);
    if (entry == found.end()) {  // an error only if the outputs need it
      weight->data = declared_weight(weight->type, weight->name, cx.config.weights);
      continue;
    }
    const SourceValue& given = entry->second;
    // Floats are converted, as load_state_dict does. Float8 has scales beside it, which nothing here would apply.
    const auto is_plain_float = [](DType dtype) { return is_floating(dtype) && !is_float8(dtype); };
    const bool converts = is_plain_float(given.type.dtype) && is_plain_float(weight->type.dtype);
    if ((given.type.dtype != weight->type.dtype && !converts) || given.type.shape != weight->type.shape) {
      throw ExportError(Diagnostic::unreadable_model,
                        cat(cx.config.weights, ": the weight '", weight->name, "' is ", weight_type_text(given.type),
                            ", and the program needs ", weight_type_text(weight->type)));
    }
    // The strides stay those that the program computed with.
    weight->data = converts ? converted(given.data, weight->type.dtype) : given.data;
    weight->type.offset = given.type.offset;
    weight->storage = first_storage + given.storage;
  }
  return true;
}

}  // namespace opweave::impl
