// What a model holds besides its graph.
#include "exporter/passes/common/passes.hpp"
#include "ir/onnx/functions.hpp"

namespace opweave::impl {

bool add_metadata(Model& model, PassContext& cx) {
  const auto& wanted = cx.config.metadata;
  const std::size_t functions = model.functions.size();
  drop_unused_functions(model);
  std::erase_if(model.metadata, [&](const auto& entry) { return wanted.contains(entry.first); });
  model.metadata.insert(model.metadata.end(), wanted.begin(), wanted.end());
  return !wanted.empty() || model.functions.size() < functions;
}

}  // namespace opweave::impl
