#include "exporter/write/writer.hpp"

#include <gtest/gtest.h>
#include <onnx/checker.h>

#include "exporter/passes/common/passes.hpp"
#include "ir/onnx/ir_version.hpp"
#include "support/errors.hpp"

namespace opweave::impl {
namespace {

class Writer : public testing::Test {
 protected:
  Writer() {
    model_.symbols = std::make_shared<Symbols>();
    model_.opsets = {{"", 13}, {"unused.domain", 1}};
    type_ = {f32, Dims{model_.symbols->symbol("batch")}};
    x_ = input("x", type_);
  }

  Value* input(const std::string& name, const Type& type) {
    Value* value = model_.main().inputs.emplace_back(model_.add_value(type, &model_.main()));
    value->name = name;
    return value;
  }
  Value* op(Graph& graph, const std::string& name, std::vector<Value*> inputs, std::vector<Attribute> attributes = {}) {
    Value* output = model_.add_value(type_, &graph);
    output->producer = &model_.nodes.emplace_back(Node{"", name, std::move(inputs), {output}, std::move(attributes)});
    graph.nodes.push_back(output->producer);
    return output;
  }
  Value* op(const std::string& name, std::vector<Value*> inputs) { return op(model_.main(), name, std::move(inputs)); }
  Value* weight(const std::string& name, double value) {
    return model_.add_constant(tensor_of_reals(f32, {1}, std::vector{value}), name);
  }

  onnx::ModelProto written(const std::vector<Value*>& outputs) {
    model_.main().outputs = outputs;
    model_.output_names.clear();
    for (std::size_t i = 0; i < outputs.size(); ++i) model_.output_names.push_back("y" + std::to_string(i));
    std::vector<Problem> problems;
    const Config config;
    const Registry registry({}, {}, config);
    const Target target(13, {});
    const Callbacks callbacks;
    PassContext cx{config, registry, target, problems, callbacks};
    separate_outputs(model_, cx);
    const std::vector<std::byte> bytes = write_bytes(model_, {});
    onnx::ModelProto proto;
    EXPECT_TRUE(proto.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())));
    EXPECT_NO_THROW(onnx::checker::check_model(proto, true));
    return proto;
  }

  static std::string ops_of(const onnx::GraphProto& graph) {
    std::string text;
    for (const onnx::NodeProto& node : graph.node()) text += node.op_type() + " ";
    return text;
  }

  Model model_;
  Type type_;
  Value* x_;
};

TEST_F(Writer, OrdersFromTheOutputsAndSkipsWhatTheyDoNotNeed) {
  Value* cos = op("Cos", {x_});
  op("Add", {x_, weight("dead", 1)});
  Value* sin = op("Sin", {x_});
  const onnx::ModelProto proto = written({op("Sub", {sin, cos})});
  EXPECT_EQ(ops_of(proto.graph()), "Sin Cos Sub ");
  EXPECT_EQ(proto.graph().initializer_size(), 0);
  EXPECT_EQ(proto.opset_import_size(), 1);
}

TEST_F(Writer, CopiesOutputsThatAreInputsConstantsOrRepeated) {
  Value* sin = op("Sin", {x_});
  const onnx::ModelProto proto = written({sin, x_, weight("w", 1), sin});
  EXPECT_EQ(ops_of(proto.graph()), "Sin Identity Identity Identity ");
  EXPECT_EQ(proto.graph().node(3).input(0), "y0");
}

TEST_F(Writer, NamesByModuleAndKeepsEveryNameUnique) {
  const Origin origin{.module_path = "encoder.0"};
  Value* first = op("Add", {x_, weight("x", 1)});
  Value* second = op("Add", {first, weight("y0", 2)});
  first->producer->origin = second->producer->origin = &origin;
  const onnx::GraphProto graph = written({second}).graph();
  EXPECT_EQ(graph.node(0).name(), "encoder.0/Add");
  EXPECT_EQ(graph.node(1).name(), "encoder.0/Add_1");
  EXPECT_EQ(graph.initializer(0).name(), "x_1");
  EXPECT_EQ(graph.initializer(1).name(), "y0_1");
}

TEST_F(Writer, ComputesWhatASubgraphCapturesBeforeIt) {
  Graph& then_branch = model_.graphs.emplace_back(Graph{&model_.main()});
  Graph& else_branch = model_.graphs.emplace_back(Graph{&model_.main()});
  then_branch.outputs = {op(then_branch, "Add", {op("Sin", {x_}), weight("w", 1)})};
  else_branch.outputs = {x_};
  Value* choice = op(model_.main(), "If", {input("c", {boolean, Dims{}})},
                     {{"else_branch", &else_branch}, {"then_branch", &then_branch}});
  const onnx::GraphProto graph = written({choice}).graph();
  EXPECT_EQ(ops_of(graph), "Sin If ");
  EXPECT_EQ(ops_of(graph.node(1).attribute(0).g()), "Identity ");
  EXPECT_EQ(graph.initializer(0).name(), "w");
}

TEST_F(Writer, GivesEqualSizesOneNameAndOthersAnother) {
  const Sym unnamed = model_.symbols->unknown();
  const Sym batch = type_.dims->front();
  const Dims dims{batch + 1, unnamed, unnamed * batch, unnamed, model_.symbols->symbol("size_0")};
  const onnx::GraphProto graph = written({input("z", {f32, dims})}).graph();
  std::string names;
  for (const auto& dim : graph.output(0).type().tensor_type().shape().dim()) names += dim.dim_param() + ";";
  EXPECT_EQ(names, "batch + 1;size_0_1;size_1;size_0_1;size_0;");
}

TEST_F(Writer, WritesTheDefaultOfAnInput) {
  Value* state = input("state", {f32, Dims{1}});
  state->data = weight("", 3)->data;
  const onnx::GraphProto graph = written({op("Sin", {x_})}).graph();
  EXPECT_EQ(graph.input(1).name(), "state");
  EXPECT_EQ(graph.initializer(0).name(), "state");
}

TEST_F(Writer, TakesTheLowestIrVersion) {
  model_.main().outputs = {op("Sin", {x_})};
  for (const auto& [opset, version] :
       {std::pair{9, 4}, {10, 5}, {11, 6}, {14, 7}, {18, 8}, {20, 9}, {22, 10}, {26, 13}}) {
    model_.opsets[""] = opset;
    EXPECT_EQ(ir_version(model_), version) << opset;
  }
  model_.opsets[""] = 9;
  input("tiny", {f8e5m2, Dims{}});
  EXPECT_EQ(ir_version(model_), 9);
}

TEST_F(Writer, LeavesNothingUnlessCommitted) {
  const std::filesystem::path folder = testing::TempDir() + "opweave-writer-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  const std::vector<double> ones(1000, 1);
  model_.main().outputs = {op("Add", {x_, model_.add_constant(tensor_of_reals(f32, {1000}, ones))})};
  for (const bool external : {false, true}) {
    {
      const auto pending = write_file(model_, folder / "m.onnx", {.external_data = external});
      EXPECT_NO_THROW(onnx::checker::check_model(pending->loadable_path().string()));
    }
    const auto cancel = [](std::uint64_t, std::uint64_t) { throw ExportError(Diagnostic::cancelled, "cancelled"); };
    EXPECT_THROW(write_file(model_, folder / "m.onnx", {.external_data = external, .progress = cancel}), ExportError);
    EXPECT_TRUE(std::filesystem::is_empty(folder));
  }
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace opweave::impl
