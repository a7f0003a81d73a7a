#include "ir/legality/target.hpp"

#include <gtest/gtest.h>

namespace opweave::impl {
namespace {

using Ints = std::vector<std::int64_t>;
using DTypeList = std::vector<DType>;

class TargetTest : public testing::Test {
 protected:
  Value* tensor(DType dtype, Dims dims = {2, 3}) { return model_.add_value({dtype, std::move(dims)}, &model_.main()); }
  Value* ints(const Ints& values) { return model_.add_constant(tensor_of_integers(i64, {std::ssize(values)}, values)); }
  static Node node(std::string op, std::vector<Value*> inputs, std::vector<Attribute> attributes = {}) {
    return {.op = std::move(op), .inputs = std::move(inputs), .attributes = std::move(attributes)};
  }
  static Profile profile(const std::string& name, std::vector<std::string> deny = {}) {
    Config config;
    config.profile = name;
    config.deny = std::move(deny);
    return load_profile(config, {});
  }
  /// Why the default profile refuses the node, or "".
  static std::string refusal(int opset, Node node, std::vector<std::string> deny = {}) {
    const Target target(opset, profile("onnxruntime", std::move(deny)));
    target.normalize(node);
    std::optional<Decline> decline = target.check_schema(node, 1);
    if (!decline) decline = target.check_profile(node);
    return decline ? decline->what() : "";
  }
  static std::optional<Widening> widening(int opset, const Node& node) {
    return Target(opset, profile("onnxruntime")).widening(node, 1);
  }
  static DTypeList widened_inputs(int opset, const Node& node) {
    return widening(opset, node).value_or(Widening{}).inputs;
  }

  Model model_;
};

TEST_F(TargetTest, NamesTheOpsetThatANodeNeeds) {
  EXPECT_EQ(refusal(9, node("Range", {tensor(i64), tensor(i64), tensor(i64)})), "Range needs opset 11");
  EXPECT_EQ(refusal(18, node("Pad", {tensor(f32), ints({0, 1, 0, 1})}, {{"mode", "wrap"}})),
            "Pad's mode 'wrap' needs opset 19");
  EXPECT_EQ(refusal(10, node("Equal", {tensor(f32), tensor(f32)})), "Equal for f32 needs opset 11");
  EXPECT_EQ(refusal(11, node("Pow", {tensor(f32), tensor(i64)})), "Pow of f32 and i64 needs opset 12");
  EXPECT_EQ(refusal(10, node("Gather", {tensor(f32), ints({0, -1})})), "Gather with a negative index needs opset 11");
  EXPECT_EQ(refusal(11, node("Gather", {tensor(f32), ints({0, -1})})), "");
}

TEST_F(TargetTest, WithdrawnFormsAreNotAvailable) {
  EXPECT_EQ(refusal(10, node("Upsample", {tensor(f32), tensor(f32)})), "Upsample ends with opset 9");
  EXPECT_EQ(refusal(11, node("Scatter", {tensor(f32), tensor(i64), tensor(f32)})), "Scatter ends with opset 10");
  EXPECT_EQ(refusal(18, node("GroupNormalization", {tensor(f32), tensor(f32), tensor(f32)}, {{"num_groups", 1}})),
            "GroupNormalization needs opset 21");
}

TEST_F(TargetTest, WhatNoOpsetTakesIsAFault) {
  EXPECT_THROW(refusal(18, node("Rellu", {tensor(f32)})), PluginError);
  EXPECT_THROW(refusal(18, node("Relu", {tensor(f32), tensor(f32)})), PluginError);
  EXPECT_THROW(refusal(18, node("Add", {tensor(f32), tensor(i64)})), PluginError);
  EXPECT_THROW(refusal(18, node("Concat", {tensor(f32)})), PluginError);
  EXPECT_THROW(refusal(18, node("Elu", {tensor(f32)}, {{"alpha", 1}})), PluginError);
  EXPECT_THROW(refusal(18, node("Mod", {tensor(f32), tensor(f32)})), PluginError);
  EXPECT_THROW(refusal(18, node("Pad", {tensor(f32), ints({0, 0, 0, 0})}, {{"mode", "circular"}})), PluginError);
  EXPECT_EQ(refusal(18, node("Neg", {tensor(boolean)})), "ONNX has no Neg for bool");
}

TEST_F(TargetTest, NormalizesForOldOpsets) {
  const Target target(9, {});
  Node unsqueeze = node("Unsqueeze", {tensor(f32), nullptr}, {{"axes", Ints{-1, 0}}});
  target.normalize(unsqueeze);
  EXPECT_EQ(unsqueeze.inputs.size(), 1U);
  EXPECT_EQ(*unsqueeze.attribute<Ints>("axes"), (Ints{3, 0}));

  const auto pool = [&](std::int64_t ceil_mode) {
    return node("MaxPool", {tensor(f32)},
                {{"kernel_shape", Ints{2}}, {"ceil_mode", ceil_mode}, {"dilations", Ints{1}}});
  };
  EXPECT_EQ(refusal(9, pool(0)), "");
  EXPECT_EQ(refusal(9, pool(1)), "MaxPool's attribute ceil_mode needs opset 10");
}

TEST_F(TargetTest, DeniesByDtypeAttributeAndOperand) {
  EXPECT_EQ(refusal(18, node("Erf", {tensor(f64)})), "onnxruntime has no Erf for f64");
  EXPECT_EQ(refusal(18, node("Abs", {tensor(f32)}), {"Neg,Abs"}), "Abs is denied by the options");
  EXPECT_EQ(refusal(18, node("Abs", {tensor(f32)}), {"* rank=2-"}), "Abs of rank 2 is denied by the options");
  EXPECT_EQ(refusal(18, node("Abs", {tensor(f32)}), {"Abs T=f16,f64", "Abs opset=9-17"}), "");
  // An attribute that is left out has its default.
  EXPECT_EQ(refusal(18, node("Softmax", {tensor(f32)}), {"Softmax axis=-1"}),
            "Softmax with axis=-1 is denied by the options");
  EXPECT_NE(refusal(18, node("Gather", {tensor(f32), tensor(i64)}), {"Gather indices=computed"}), "");
  EXPECT_EQ(refusal(18, node("Gather", {tensor(f32), ints({1})}), {"Gather indices=computed,negative"}), "");
  EXPECT_NE(refusal(18, node("Max", {ints({1}), tensor(i64)})), "");
  EXPECT_EQ(refusal(18, node("Max", {ints({1}), ints({2})})), "");
}

TEST_F(TargetTest, WidensOnlyWhereNoValueChanges) {
  EXPECT_EQ(widened_inputs(18, node("Where", {tensor(boolean), tensor(boolean), tensor(boolean)})),
            (DTypeList{undefined, u8, u8}));
  EXPECT_EQ(widened_inputs(9, node("Add", {tensor(u8), tensor(u8)})), (DTypeList{i32, i32}));
  EXPECT_EQ(widened_inputs(9, node("Max", {tensor(i32), tensor(i32)})), (DTypeList{f64, f64}));
  EXPECT_EQ(widened_inputs(18, node("Tanh", {tensor(bf16)})), (DTypeList{f32}));
  EXPECT_FALSE(widening(9, node("Max", {tensor(i64), tensor(i64)})));
  EXPECT_FALSE(widening(18, node("Erf", {tensor(f64)})));
  EXPECT_FALSE(widening(18, node("BitwiseNot", {tensor(boolean)})));
  EXPECT_FALSE(widening(18, node("Gemm", {tensor(i32), tensor(i32)})));
  EXPECT_FALSE(widening(9, node("CumSum", {tensor(f16), tensor(i64)})));
  // The maximum of no int32 is not zero.
  EXPECT_FALSE(widening(9, node("ReduceMax", {tensor(boolean, {0})})));
  EXPECT_TRUE(widening(9, node("ReduceMax", {tensor(boolean, {2})})));
}

TEST_F(TargetTest, WideningCastsBackOnlyWhatItChanged) {
  EXPECT_EQ(widening(9, node("Less", {tensor(boolean), tensor(boolean)})).value().outputs, (DTypeList{undefined}));
  const std::vector<double> half{0.5};
  const Widening fill =
      widening(18, node("ConstantOfShape", {ints({2})}, {{"value", tensor_of_reals(bf16, {1}, half)}})).value();
  EXPECT_EQ(fill.outputs, (DTypeList{bf16}));
  const TensorPtr value = std::get<TensorPtr>(fill.attributes.at(0).value);
  EXPECT_EQ(value->dtype(), f32);
  EXPECT_EQ(value->reals(), half);
}

TEST_F(TargetTest, ChecksTheOperatorsOfAPack) {
  Target target(18, {});
  target.declare(parse_operator_schema(
      "acme", "Mix(T x, T? bias, i32[] ids, *, int heads, float[] w=[1, 2]) -> (T, i64? n) where T: f32 f64"));
  Node mix{"acme", "Mix", {tensor(f32), nullptr, tensor(i32), tensor(i32)}, {}, {{"heads", 2}}};
  EXPECT_FALSE(target.check_schema(mix, 2));
  EXPECT_THROW((void)target.check_schema(mix, 3), PluginError);
  mix.inputs[0] = tensor(f16);
  EXPECT_STREQ(target.check_schema(mix, 1).value().what(), "acme has no Mix for f16");
  EXPECT_EQ(target.widening(mix, 1).value().outputs, (DTypeList{f16}));
  for (const char* text : {"Mix", "Mix(T x) -> T", "Mix(f32 x) ->", "Mix(*, long n) -> f32", "(f32 x) -> f32"}) {
    EXPECT_THROW(parse_operator_schema("acme", text), PluginError) << text;
  }
}

TEST_F(TargetTest, TheLastCheckFindsWhatWasSlippedIn) {
  Node& abs = model_.nodes.emplace_back(node("Abs", {tensor(f32)}));
  abs.outputs = {tensor(f32)};
  model_.main().nodes = {&abs};
  EXPECT_NO_THROW(Target(18, profile("onnx")).check_model(model_));
  EXPECT_THROW(Target(18, profile("onnx", {"Abs"})).check_model(model_), ExportError);
}

}  // namespace
}  // namespace opweave::impl
