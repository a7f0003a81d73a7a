#include <gtest/gtest.h>
#include <opweave/host.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <opweave/embed.hpp>
#include <opweave/render.hpp>
#include <set>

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

/// The JSON of a result, which it destroys.
std::string json_of(opw_result* result) {
  std::string text = opw_result_json(result);
  opw_result_destroy(result);
  return text;
}

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

TEST(Embedding, TheCInterfaceListsInspectsAndExplains) {
  opw_exporter* exporter = opw_exporter_create("{opset: 11, deny: [Einsum]}");
  const opw_request request{.size = sizeof(opw_request), .input_path = sample};
  EXPECT_TRUE(has(json_of(opw_exporter_problems(exporter)), R"("ok": true)"));
  EXPECT_TRUE(has(json_of(opw_exporter_packs(exporter)), R"("name": "opset9")"));
  EXPECT_TRUE(has(json_of(opw_exporter_operators(exporter)), R"("name": "aten::relu")"));
  EXPECT_TRUE(has(json_of(opw_inspect(exporter, &request)), R"("opsets")"));
  EXPECT_TRUE(has(json_of(opw_explain(exporter, &request)), R"("dispatches")"));
  opw_exporter_destroy(exporter);
}

TEST(Embedding, OptionsHoldForOneRequest) {
  opw_exporter* exporter = opw_exporter_create("opset: 11");
  opw_request request{.size = sizeof(opw_request), .input_path = sample, .options = "opset: 13"};
  EXPECT_TRUE(has(json_of(opw_export(exporter, &request)), R"("opset": 13)"));
  request.options = "opsett: 13";
  EXPECT_TRUE(has(json_of(opw_export(exporter, &request)), "did you mean 'opset'"));
  request.options = nullptr;
  EXPECT_TRUE(has(json_of(opw_export(exporter, &request)), R"("opset": 11)"));
  opw_exporter_destroy(exporter);
}

TEST(Embedding, ABadConfigIsToldAtOnce) {
  for (const char* config : {"opsett: 11", "profile: nowhere", "packs: [nothing]", "pack_options: {a: {b: 1}}"}) {
    opw_exporter* exporter = opw_exporter_create(config);
    EXPECT_TRUE(has(json_of(opw_exporter_problems(exporter)), R"("ok": false)")) << config;
    opw_exporter_destroy(exporter);
  }
}

TEST(Embedding, LogLinesHaveALevel) {
  std::set<LogLevel> levels;
  const Callbacks callbacks{.log_with_level = [&](LogLevel level, std::string_view) { levels.insert(level); }};
  std::vector<std::byte> model;
  EXPECT_FALSE(make_exporter({.disable = {"aten::relu"}}).run(sample, &model, callbacks).ok());
  EXPECT_TRUE(levels.contains(LogLevel::info));
  EXPECT_TRUE(levels.contains(LogLevel::error));
}

TEST(Embedding, ARewriteOfTheHostFusesNodes) {
  Exporter exporter = make_exporter({.runtime_checks = false});
  ASSERT_FALSE(exporter.add(make_pack("mine", [](Pack& pack) {
    pack.domain("my", 1).op("Rectified(T X) -> T where T: f32", shaped_like(0));
    pack.rewrite("Relu", since(9), [](Context& cx, Value x) {
      if (cx.producer(x).op != "Conv" || cx.uses(x).size() != 1) decline("it does not follow a convolution alone");
      return cx.op("my::Rectified", {x});
    });
  })));
  EXPECT_EQ(operators_of(exporter), "Conv my::Rectified ");
}

TEST(Embedding, OperatorsFollowTheProfile) {
  const auto rules_of = [](const Config& config, std::string_view name) {
    const std::vector<OperatorInfo> operators = make_exporter(config).operators();
    return std::ranges::find(operators, name, &OperatorInfo::name)->rules.size();
  };
  EXPECT_GT(rules_of({.deny = {"Gemm"}}, "aten::mm"), 0U);
  EXPECT_EQ(rules_of({.deny = {"Gemm", "MatMul"}}, "aten::mm"), 0U);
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
