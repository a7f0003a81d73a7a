// What a model holds besides its graph.
#include <algorithm>

#include "exporter/passes/common/passes.hpp"
#include "ir/onnx/functions.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// "acme 1.2.0" for each pack that is named, or that is not built in and had a part in the model.
std::vector<std::string> packs_in(const Model& model, const PassContext& cx) {
  std::vector<std::string> packs;
  for (const auto& plugin : cx.registry.plugins()) {
    const bool is_named = std::ranges::count(cx.config.packs, plugin->name) > 0 && cx.registry.is_on(*plugin);
    const bool has_part = !plugin->built_in && !plugin->path.empty() &&
                          std::ranges::count(model.origins, plugin->name, &Origin::pack) > 0;
    if (is_named || has_part) packs.emplace_back(trim(cat(plugin->name, ' ', version_of(*plugin))));
  }
  std::ranges::sort(packs);
  return packs;
}

}  // namespace

bool add_metadata(Model& model, PassContext& cx) {
  std::map<std::string, std::string> wanted = cx.config.metadata;
  if (const std::vector<std::string> packs = packs_in(model, cx); !packs.empty())
    wanted.emplace("opweave.packs", join(packs, ", "));
  const std::size_t functions = model.functions.size();
  drop_unused_functions(model);
  std::erase_if(model.metadata, [&](const auto& entry) { return wanted.contains(entry.first); });
  model.metadata.insert(model.metadata.end(), wanted.begin(), wanted.end());
  return !wanted.empty() || model.functions.size() < functions;
}

}  // namespace opweave::impl
