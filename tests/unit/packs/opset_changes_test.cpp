#include <gtest/gtest.h>

#include <set>

#include "core/plugins/plugin.hpp"
#include "ir/legality/target.hpp"

namespace opweave::impl {
namespace {

using Changes = std::set<std::pair<std::string, int>>;

Changes classified(opw_entry_kind kind) {
  Changes changes;
  for (const char* name : {"opset10.so", "opset18.so"}) {
    const std::shared_ptr<Plugin> pack = load_plugin(std::filesystem::path(OPWEAVE_PLUGIN_DIR) / name);
    for (const Entry& entry : pack->entries) {
      if (entry.kind == kind) changes.emplace(entry.name, entry.since);
    }
  }
  return changes;
}

TEST(OpsetChanges, EachIsEitherHarmlessOrBlacklisted) {
  Changes harmless = classified(OPW_ENTRY_HARMLESS);
  Changes blacklisted = classified(OPW_ENTRY_BLACKLIST_ONNX);
  const int last_opset =
      load_plugin(std::filesystem::path(OPWEAVE_PLUGIN_DIR) / "opset18.so")->find(OPW_ENTRY_COVERS)->number;
  for (const auto& change : operator_versions()) {
    if (change.second <= lowest_opset || change.second > last_opset) continue;
    EXPECT_EQ(harmless.erase(change) + blacklisted.erase(change), 1U) << change.first << " at " << change.second;
  }
  EXPECT_EQ(harmless, Changes()) << "these are no changes of ONNX's";
  EXPECT_EQ(blacklisted, Changes()) << "these are no changes of ONNX's";
}

}  // namespace
}  // namespace opweave::impl
