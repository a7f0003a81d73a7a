#include "exporter/passes/pipeline.hpp"
#include "tests/unit/graph_fixture.hpp"

namespace opweave::impl {
namespace {

class Graphs : public GraphFixture {
 public:
  using GraphFixture::GraphFixture;

  /// The operators that are left of a model with these outputs.
  std::string optimized(std::vector<Value*> outputs) {
    model.main().outputs = std::move(outputs);
    model.output_names.resize(model.main().outputs.size());
    const Config config;
    const Registry registry({}, {}, config);
    const Callbacks callbacks;
    std::vector<Problem> problems;
    PassContext cx{config, registry, target, problems, callbacks};
    optimize(model, cx);
    std::vector<std::string> ops;
    for_each_node(model.main(), [&](const Node& node) { ops.push_back(node.op); });
    return join(ops, " ");
  }
  const Node& last() { return *model.main().nodes.back(); }

  Value* batch_norm(Value* x, std::int64_t channels) {
    Value* variance = reals({channels}, Reals(channels, 4));
    return op(
        "BatchNormalization",
        {x, weight("scale", {channels}), weight("shift", {channels}, 10), weight("mean", {channels}, 2), variance},
        {{"epsilon", 0.0F}});
  }

  Sym n = symbol("n");
};

class Simplify : public testing::Test, public Graphs {};
class Optimize : public testing::Test, public Graphs {};

TEST_F(Simplify, StepsThatCancelVanish) {
  Value* x = input({n, 6});
  EXPECT_EQ(op("Transpose", {op("Transpose", {x})}), x);
  EXPECT_EQ(op("Reshape", {op("Unsqueeze", {x, ints({1})}), ints({-1, 6})}), x);
  EXPECT_EQ(op("Slice", {x, ints({0}), ints({unbounded})}), x);
  EXPECT_EQ(op("Mul", {reals({}, {1}), x}), x);
  EXPECT_EQ(builder.cast(builder.cast(x, f64), f32), x);
}

TEST_F(Simplify, StepsThatChangeSomethingStay) {
  Value* x = input({n, 6});
  EXPECT_NE(builder.cast(builder.cast(x, f16), f32), x);
  EXPECT_NE(op("Slice", {x, ints({-1}), ints({-unbounded}), ints({0}), ints({-1})}), x);
  EXPECT_NE(op("Mul", {x, reals({1, 1, 1}, {1})}), x);
  EXPECT_NE(op("Add", {x, reals({}, {0})}), x);
}

TEST_F(Simplify, AReshapeKeepsItsMeaningForAnEmptyInput) {
  const Sym m = symbol("m");
  Value* x = input({n, m, 6});
  const auto shape = [&](const Dims& sizes) {
    return op("Reshape", {x, builder.tensor_of(sizes)})->producer->inputs[1];
  };
  EXPECT_EQ(shape({n, m, 2, 3})->data->integers(), (Integers{0, 0, 2, 3}));
  EXPECT_EQ(shape({n * m, 6})->data->integers(), (Integers{-1, 6}));
  EXPECT_FALSE(shape({n, m * 6})->is_constant());
}

TEST_F(Optimize, AnExpansionGoesOnlyIfBroadcastingDoesItsWork) {
  Value* x = input({n, 3});
  Value* row = input({1, 3});
  Value* wide = op("Expand", {row, op("Shape", {x})});
  EXPECT_EQ(op("Add", {wide, row})->producer->inputs[0], wide);
  EXPECT_EQ(optimized({op("Add", {x, op("Exp", {wide})})}), "Exp Add");
}

TEST_F(Optimize, AddingZeroStaysWhereItsSignWouldShow) {
  Value* zero = reals({}, {0});
  EXPECT_EQ(optimized({op("Sin", {op("Add", {input({n}), zero})}), op("Reciprocal", {op("Add", {input({n}), zero})})}),
            "Sin Add Reciprocal");
}

TEST_F(Optimize, ATransposedWeightKeepsItsName) {
  EXPECT_EQ(optimized({op("MatMul", {input({n, n, 3}), op("Transpose", {weight("fc.weight", {2, 3})})})}), "MatMul");
  EXPECT_EQ(last().inputs[1]->name, "fc.weight");
  EXPECT_EQ(last().inputs[1]->data->reals(), (Reals{1, 4, 2, 5, 3, 6}));
}

TEST_F(Optimize, ATiedWeightIsStoredOnce) {
  Value* table = weight("embedding.weight", {5, 3});
  Value* tied = model.add_constant(table->data, "head.weight");
  Value* embedded = op("Gather", {table, input({n, n}, i64)});
  EXPECT_EQ(optimized({op("MatMul", {embedded, op("Transpose", {tied})})}), "Gather Transpose MatMul");
  EXPECT_EQ(last().inputs[1]->producer->inputs[0], table);
}

TEST_F(Optimize, ALargeConstantIsFoldedOnlyIfLittleOfItIsKept) {
  const auto filled = [&](std::int64_t size) { return op("Expand", {reals({}, {2}), ints({size, size})}); };
  EXPECT_EQ(optimized({filled(300), op("ReduceSum", {filled(200)})}), "Expand");
  EXPECT_EQ(model.main().outputs[1]->data->reals(), Reals{80000});
}

TEST_F(Optimize, ConstantsAreFoldedUpToWhereTheyGrow) {
  Value* row = op("Neg", {op("Exp", {weight("w", {1, 200}, -200)})});
  EXPECT_EQ(optimized({op("Abs", {op("Sub", {row, op("Transpose", {row})})})}), "Sub Abs");
}

TEST_F(Optimize, PaddingAndBatchNormMoveIntoAConvolution) {
  Value* padded = op("Pad", {input({n, 1, 8}), ints({0, 0, 1, 0, 0, 2})});
  EXPECT_EQ(optimized({batch_norm(op("Conv", {padded, weight("conv.weight", {2, 1, 2})}), 2)}), "Conv");
  EXPECT_EQ(*last().attribute<Integers>("pads"), (Integers{1, 2}));
  EXPECT_EQ(last().inputs[1]->data->reals(), (Reals{0.5, 1, 3, 4}));
  EXPECT_EQ(last().inputs[2]->data->reals(), (Reals{9, 8}));
  EXPECT_EQ(last().inputs[2]->name, "conv.bias");
}

TEST_F(Optimize, BatchNormScalesEachGroupOfATransposedConvolution) {
  Value* y = op("ConvTranspose", {input({n, 4, 8}), weight("w", {4, 2, 1})}, {attribute("group", 2)});
  EXPECT_EQ(optimized({batch_norm(y, 4)}), "ConvTranspose");
  EXPECT_EQ(last().inputs[1]->data->reals(), (Reals{0.5, 2, 1.5, 4, 7.5, 12, 10.5, 16}));
}

TEST_F(Optimize, BatchNormStaysIfTheConvolutionIsAlsoRead) {
  Value* y = op("Conv", {input({n, 1, 8}), weight("w", {2, 1, 2})});
  EXPECT_EQ(optimized({y, batch_norm(y, 2)}), "Conv BatchNormalization");
}

TEST_F(Optimize, UnreadOutputsGo) {
  const auto pooled =
      builder.emit({.op = "MaxPool", .inputs = {input({n, 1, 8})}, .attributes = {{"kernel_shape", Integers{2}}}}, 2);
  EXPECT_EQ(optimized({pooled[0]}), "MaxPool");
  EXPECT_EQ(last().outputs.size(), 1);
}

TEST_F(Optimize, ABranchThatAlwaysRunsIsInlined) {
  Value* x = input({n});
  const auto branch = [&](const char* name) {
    builder.open_graph();
    return builder.close_graph({op(name, {x})});
  };
  Value* chosen = op("If", {ints({}, {0}, boolean)}, {{"then_branch", branch("Sin")}, {"else_branch", branch("Cos")}});
  EXPECT_EQ(optimized({op("Add", {chosen, op("Cos", {x})})}), "Cos Add");
}

TEST_F(Optimize, ASubgraphMayServeTwice) {
  Value* x = input({n});
  builder.open_graph();
  Graph* both = builder.close_graph({op("Sin", {x}), op("Cos", {x})});
  const auto results = builder.emit(
      {.op = "If", .inputs = {input({}, boolean)}, .attributes = {{"then_branch", both}, {"else_branch", both}}}, 2);
  EXPECT_EQ(optimized({results[1]}), "If Cos Cos");
}

TEST_F(Optimize, WhatFollowsAConstantSelectionIsFoldedToo) {
  Value* found = op("NonZero", {ints({3}, {1, 0, 1})});
  EXPECT_EQ(optimized({op("Add", {found, found})}), "");
  EXPECT_EQ(model.main().outputs[0]->data->integers(), (Integers{0, 4}));
}

TEST_F(Optimize, MultiplyingByAReciprocalRootDivides) {
  Value* x = input({n});
  EXPECT_EQ(optimized({op("Mul", {op("Reciprocal", {op("Sqrt", {x})}), x})}), "Sqrt Div");
  EXPECT_EQ(last().inputs[0], x);
}

TEST_F(Optimize, RandomNumbersAreDrawnTwice) {
  Value* x = input({n});
  EXPECT_EQ(optimized({op("RandomNormalLike", {x}), op("RandomNormalLike", {x})}), "RandomNormalLike RandomNormalLike");
}

TEST_F(Optimize, ADeepGraphNeedsNoDeepStack) {
  Value* x = input({n});
  for (int i = 0; i < 20000; ++i) x = op("Sin", {x});
  optimized({x});
  EXPECT_EQ(model.main().nodes.size(), 20000);
}

TEST(OptimizeWithAProfile, AddsNothingThatIsDenied) {
  Graphs g(18, {.profile = "onnx", .deny = {"Gemm"}});
  EXPECT_EQ(
      g.optimized({g.op("Add", {g.op("MatMul", {g.input({g.n, 3}), g.weight("w", {3, 2})}), g.weight("b", {2})})}),
      "MatMul Add");
}

}  // namespace
}  // namespace opweave::impl
