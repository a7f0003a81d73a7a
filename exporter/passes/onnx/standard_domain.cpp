// See declared_standard_domain.
#include "exporter/passes/common/passes.hpp"

namespace opweave::impl {

bool restore_standard_domain(Model& model, PassContext& /*cx*/) {
  bool changed = false;
  for_each_node(model.main(), [&](Node& node) {
    if (node.domain != declared_standard_domain) return;
    node.domain.clear();
    changed = true;
  });
  return changed;
}

}  // namespace opweave::impl
