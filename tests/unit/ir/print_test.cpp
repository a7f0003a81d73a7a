#include "tests/unit/pass_fixture.hpp"

namespace opweave::impl {
namespace {

TEST(Printing, ParsesBackAfterEveryPass) {
  const std::filesystem::path samples = std::filesystem::path(OPWEAVE_SOURCE_DIR) / "tests/samples/torch-2.13.0";
  Catalog catalog;
  catalog.scan(OPWEAVE_PLUGIN_DIR);
  const Exporter exporter(catalog, {.print_after = {"all"}});
  for (const char* name :
       {"cond.pt2", "conv_bn.pt2", "masked_fill_inf.pt2", "shared_weights.pt2", "slice_assign.pt2"}) {
    std::vector<std::string> graphs;
    std::vector<std::byte> bytes;
    ASSERT_TRUE(
        exporter.run(samples / name, &bytes, {.print = [&](std::string_view text) { graphs.push_back(bare(text)); }})
            .ok());
    EXPECT_GT(graphs.size(), 5);
    for (const std::string& graph : graphs) {
      const bool is_onnx = graph.starts_with("onnx");
      EXPECT_EQ(bare(is_onnx ? graph_text(*text::parse_model(graph)) : graph_text(text::parse_program(graph))), graph);
    }
  }
}

TEST(Printing, KeepsAModelsNamesFromActingOnATerminal) {
  Program program = text::parse_program("torch (%x: f32[2])\n return %x");
  program.inputs[0].name = "a\x1b[2J\n";
  EXPECT_EQ(graph_text(program), "torch (%a__2J_: f32[2])\n  return %a__2J_\n");
}

TEST(Verifier, FindsAUseBeforeItsDefinition) {
  const auto model =
      text::parse_model("onnx 18 (%x: f32[2])\n %a: f32[2] = Sin(%x)\n %b: f32[2] = Cos(%a)\n return y=%b");
  verify_graph(*model);
  std::ranges::reverse(model->main().nodes);
  EXPECT_THROW(verify_graph(*model), PluginError);

  Program program =
      text::parse_program("torch (%x: f32[2])\n %a: f32[2] = aten::sin(%x)\n %b: f32[2] = aten::cos(%a)\n return %b");
  verify_graph(program);
  std::ranges::reverse(program.blocks.front().nodes);
  EXPECT_THROW(verify_graph(program), PluginError);
}

TEST(Verifier, FindsAValueThatLeavesItsSubgraph) {
  const auto model = text::parse_model(R"(
    onnx 18 (%x: f32[2], %c: bool[])
      %y: f32[2] = If(%c, then_branch=() {
        %a: f32[2] = Sin(%x)
        return %a
      })
      return y=%a)");
  EXPECT_THROW(verify_graph(*model), PluginError);
}

}  // namespace
}  // namespace opweave::impl
