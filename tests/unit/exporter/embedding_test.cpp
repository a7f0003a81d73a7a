#include <gtest/gtest.h>
#include <opweave/host.h>

#include <cstring>
#include <fstream>
#include <opweave/embed.hpp>
#include <opweave/render.hpp>

namespace opweave {
namespace {

constexpr const char* sample = OPWEAVE_SOURCE_DIR "/tests/samples/torch-2.13.0/conv_bn.pt2";

Exporter make_exporter(const Config& config = {}) {
  Catalog catalog;
  catalog.scan(OPWEAVE_PLUGIN_DIR);
  return {catalog, config};
}

/// The ONNX operators of the sample, or the problems.
std::string operators_of(const Exporter& exporter, const Source& source = sample) {
  std::vector<std::byte> model;
  const Report report = exporter.run(source, &model);
  std::string text = report.ok() ? "" : to_text(report);
  for (const OperatorCount& count : report.operators) text += count.op + " ";
  EXPECT_EQ(model.empty(), !report.ok());
  return text;
}

TEST(Embedding, MemoryGivesTheBytesThatAFileDoes) {
  std::ifstream file(sample, std::ios::binary);
  const std::string saved(std::istreambuf_iterator<char>(file), {});
  const Exporter exporter = make_exporter();
  std::vector<std::byte> from_file;
  std::vector<std::byte> from_memory;
  ASSERT_TRUE(exporter.run(sample, &from_file).ok());
  ASSERT_TRUE(exporter.run(std::as_bytes(std::span(saved)), &from_memory).ok());
  EXPECT_FALSE(from_file.empty());
  EXPECT_EQ(from_file, from_memory);
}

TEST(Embedding, RulesAreAddedRemovedAndSwitchedOff) {
  Exporter exporter = make_exporter({.runtime_checks = false});
  ASSERT_FALSE(exporter.add(make_pack("mine", [](Pack& pack) {
    pack.rule("aten::relu", since(9), [](Context& cx, Value x) { return cx.op("Max", {x, 0}); });
  })));
  EXPECT_EQ(operators_of(exporter), "Conv Max ");
  ASSERT_FALSE(exporter.remove("mine"));
  EXPECT_EQ(operators_of(exporter), "Conv Relu ");
  EXPECT_TRUE(exporter.remove("mine"));
  EXPECT_TRUE(exporter.disable("aten::no_such_operator"));
  EXPECT_TRUE(exporter.has_rule("aten::relu"));
  ASSERT_FALSE(exporter.disable("aten::relu"));
  EXPECT_FALSE(exporter.has_rule("aten::relu"));
  EXPECT_NE(operators_of(exporter).find("no rule for aten::relu"), std::string::npos);
}

TEST(Embedding, AProgramIsBuiltByHand) {
  const HostPack program = built_by([](Reader& reader) {
    const Type type{.dtype = f32, .shape = Args{reader.symbol("batch"), 2}};
    const Arg x = reader.value("x", type);
    const Arg y = reader.value("y", type);
    reader.input("x", x);
    reader.node({"aten::add.Tensor", "add", {{"self", x}, {"other", 2}}, {y}});
    reader.output("y", y);
  });
  std::vector<std::byte> model;
  const Report report = make_exporter().run(program, &model);
  ASSERT_TRUE(report.ok()) << to_text(report);
  EXPECT_EQ(report.operators.at(0).op, "Add");
  EXPECT_EQ(report.outputs.at(0).shape, (std::vector<std::string>{"batch", "2"}));
}

TEST(Embedding, TheCInterfaceExportsLogsAndCancels) {
  struct Seen {
    int lines = 0;
    uint64_t total = 0;
    int cancel = 0;
  } seen;
  const opw_request request{
      .size = sizeof(opw_request),
      .input_path = sample,
      .log = [](void* data, const char*) { ++static_cast<Seen*>(data)->lines; },
      .progress = [](void* data, uint64_t, uint64_t total) { static_cast<Seen*>(data)->total = total; },
      .cancelled = [](void* data) { return static_cast<Seen*>(data)->cancel; },
      .data = &seen};
  opw_exporter* exporter = opw_exporter_create("opset: 11");
  EXPECT_EQ(opw_exporter_has_rule(exporter, "aten::relu"), 1);

  opw_result* result = opw_export(exporter, &request);
  uint64_t length = 0;
  EXPECT_NE(opw_result_model(result, &length), nullptr) << opw_result_text(result);
  EXPECT_EQ(seen.total, length);
  EXPECT_GT(seen.lines, 0);
  EXPECT_NE(std::strstr(opw_result_json(result), "\"opset\": 11"), nullptr);
  opw_result_destroy(result);

  seen.cancel = 1;
  result = opw_export(exporter, &request);
  EXPECT_EQ(opw_result_ok(result), 0);
  EXPECT_EQ(opw_result_model(result, &length), nullptr);
  opw_result_destroy(result);
  opw_exporter_destroy(exporter);
}

TEST(Embedding, AMistakeInTheConfigComesBackAsAResult) {
  opw_exporter* exporter = opw_exporter_create("opsett: 11");
  const opw_request request{.size = sizeof(opw_request), .input_path = sample};
  opw_result* result = opw_export(exporter, &request);
  EXPECT_NE(std::strstr(opw_result_text(result), "did you mean 'opset'"), nullptr);
  opw_result_destroy(result);
  opw_exporter_destroy(exporter);
}

}  // namespace
}  // namespace opweave
