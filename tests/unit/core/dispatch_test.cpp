// The registry's order of rules, and the dispatcher's way through them, as the pass "lower" shows it.
#include <opweave/embed.hpp>

#include "exporter/passes/lower/lower.hpp"
#include "tests/unit/pass_fixture.hpp"

namespace opweave::impl {
namespace {

template <class Fill>
std::shared_ptr<const Plugin> plugin_of(const std::string& name, Fill fill) {
  const std::shared_ptr<Plugin> plugin = describe_plugin(name, make_pack(name, fill).describe);
  plugin->built_in = plugin->find(OPW_ENTRY_COVERS) != nullptr;
  return plugin;
}

Callback emitting(const char* op) {
  return [op](Context& cx, opweave::Value x) { return cx.op(op, {x}); };
}

class Dispatching : public testing::Test {
 protected:
  /// The pack of each rule that may run, in order.
  [[nodiscard]] std::string order(int opset) const {
    const Registry registry(found, {}, config);
    std::vector<std::string> packs;
    for (const Entry* rule : registry.rank(*registry.find("my::f"), OPW_ENTRY_RULE, opset).rules)
      packs.push_back(rule->plugin->name);
    return join(packs, " ");
  }

  /// The ONNX graph or, after a refusal, the reason of each rule.
  [[nodiscard]] std::string lowered(int opset) const {
    const Program program = text::parse_program("torch (%x: f32[2])\n %y: f32[2] = my::f(%x)\n return %y");
    const Registry registry(found, {}, config);
    const auto result = lower(program, registry, Target(opset, load_profile(config, {})), {});
    if (result->refused.empty()) return bare(graph_text(result->model));
    std::vector<std::string> reasons;
    for (const Attempt& attempt : result->problems.front().rules_tried) reasons.push_back(attempt.detail);
    return join(reasons, "; ");
  }

  static std::string graph_of(int opset, std::string_view op) {
    return cat("onnx ", opset, " (%x: f32[2])\n%0: f32[2] = ", op, "(%x)\nreturn output=%0\n");
  }

  void add_vendor(const std::function<void(Pack&)>& fill) {
    found.push_back(plugin_of("vendor", fill));
    config.packs.emplace_back("vendor");
  }

  Config config{.profile = "onnx"};
  Plugins found{plugin_of("old",
                          [](Pack& pack) {
                            pack.covers(9, 12);
                            pack.op("my::f(Tensor x) -> Tensor").rule(since(9), emitting("Sin"));
                          }),
                plugin_of("new", [](Pack& pack) {
                  pack.covers(13, 18);
                  pack.rule("my::f", since(14), emitting("Cos"));
                })};
};

TEST_F(Dispatching, TheNewestRuleThatTheOpsetAllowsGoesFirst) {
  EXPECT_EQ(order(13), "old");
  EXPECT_EQ(order(14), "new old");
  EXPECT_EQ(lowered(13), graph_of(13, "Sin"));
  EXPECT_EQ(lowered(14), graph_of(14, "Cos"));
}

TEST_F(Dispatching, APackThatReplacesARuleIsOffUntilItIsNamed) {
  add_vendor([](Pack& pack) { pack.rule("my::f", since(9), emitting("Tan")); });
  EXPECT_EQ(order(14), "vendor new old");
  config.packs.clear();
  EXPECT_EQ(order(14), "new old");
}

TEST_F(Dispatching, ARuleThatDeclinesLeavesNoNode) {
  add_vendor([](Pack& pack) {
    pack.rule("my::f", since(9), [](Context& cx, opweave::Value x) {
      cx.op("Exp", {x});
      decline("not today");
    });
  });
  EXPECT_EQ(lowered(9), graph_of(9, "Sin"));
}

TEST_F(Dispatching, ADeniedNodeIsExpandedBeforeTheNextRuleRuns) {
  config.deny = {"Cos"};
  EXPECT_EQ(lowered(14), graph_of(14, "Sin"));
  add_vendor([](Pack& pack) { pack.expansion("Cos", since(9), emitting("Cosh")); });
  EXPECT_EQ(lowered(14), graph_of(14, "Cosh"));
}

TEST_F(Dispatching, ABlacklistEntryCutsOffOlderRulesWithItsReason) {
  add_vendor([](Pack& pack) { pack.blacklist(source_op("my::f"), since(11), "it means something else now"); });
  EXPECT_EQ(order(10), "old");
  EXPECT_EQ(order(11), "");
  EXPECT_NE(lowered(11).find("it means something else now"), std::string::npos);
}

TEST_F(Dispatching, AResultOfTheWrongTypeIsThePacksFault) {
  add_vendor([](Pack& pack) { pack.rule("my::f", since(9), emitting("IsNaN")); });
  EXPECT_THROW(std::ignore = lowered(9), ExportError);
}

TEST_F(Dispatching, TheCoverEndsAtItsFirstGap) { EXPECT_EQ(Registry(found, {}, config).last_opset(), 18); }

}  // namespace
}  // namespace opweave::impl
