#include "tests/unit/pass_fixture.hpp"

namespace opweave::impl {
namespace {

using TorchPasses = PassTest;

TEST_F(TorchPasses, SpecializeInputsSetsAndNamesSizes) {
  config.shapes["x"] = {"batch", "8"};
  const char* before = R"(
    torch (%x: f32[s0, s1])
      assume(s0, min=2, example=3)
      assume(s1, min=2, example=5)
      %y: f32[s0, s1] = aten::relu(%x)
      return %y)";
  const char* expected = R"(
    torch (%x: f32[batch, 8])
      %y: f32[batch, 8] = aten::relu(%x)
      return %y)";
  EXPECT_EQ(after(specialize_inputs, before), bare(expected));
}

TEST_F(TorchPasses, SpecializeInputsKeepsAGuardThatNoOperatorExplains) {
  const char* before = R"(
    torch (%x: f32[s0])
      assume(s0, min=2, example=9)
      assume('x.shape[0] % 3 == 0')
      %y: f32[s0] = aten::relu(%x)
      return %y)";
  const char* expected = R"(
    torch (%x: f32[x_dim0])
      require('x_dim0%3 == 0')
      %y: f32[x_dim0] = aten::relu(%x)
      return %y)";
  EXPECT_EQ(after(specialize_inputs, before), bare(expected));
}

TEST_F(TorchPasses, SelectOutputsCutsAfterAModule) {
  config.cut = {"first"};
  const char* before = R"(
    torch (%x: f32[2])
      %a: f32[2] = aten::sin(%x)  # first
      %b: f32[2] = aten::cos(%a)  # second
      return %b)";
  const char* expected = R"(
    torch (%x: f32[2])
      %a: f32[2] = aten::sin(%x)
      %first: f32[2] = weave::snapshot(%a)
      return first=%first)";
  EXPECT_EQ(after(select_outputs, before), bare(expected));
}

TEST_F(TorchPasses, FunctionalizeCarriesAWriteToTheBase) {
  const char* before = R"(
    torch (%x: f32[2, 3])
      %y: f32[2, 3] = aten::sin(self=%x)
      %row: f32[3] = aten::select.int(self=%y, dim=0, index=1)
      %z: f32[3] = aten::relu_(self=%row)
      return %y)";
  const char* expected = R"(
    torch (%x: f32[2, 3])
      %y: f32[2, 3] = aten::sin(self=%x)
      %row: f32[3] = aten::select.int(self=%y, dim=0, index=1)
      %z: ? = aten::relu(self=%row)
      %z_1: f32[3] = weave::assign(%row, %z)
      %z_2: f32[2, 3] = aten::select_scatter(%y, %z_1, 0, 1)
      return %z_2)";
  EXPECT_EQ(after(functionalize, before), bare(expected));
}

TEST_F(TorchPasses, FunctionalizeMakesAWrittenInputAnUpdate) {
  const char* before = R"(
    torch (%x: f32[2])
      %y: f32[2] = aten::relu_(self=%x)
      return %y)";
  const char* expected = R"(
    torch (%x: f32[2])
      %y: ? = aten::relu(self=%x)
      %y_1: f32[2] = weave::assign(%x, %y)
      update(%x, %y_1)
      return %y_1)";
  EXPECT_EQ(after(functionalize, before), bare(expected));
}

TEST_F(TorchPasses, FunctionalizeTypesAProgramThatRecordsNone) {
  const char* before = R"(
    torch (%x: f32[2, 3])
      %y: ? = aten::t(self=%x)
      return %y)";
  const char* expected = R"(
    torch (%x: f32[2, 3])
      %y: f32[3, 2] = aten::t(self=%x)
      return %y)";
  EXPECT_EQ(after(functionalize, before), bare(expected));
}

TEST_F(TorchPasses, MatchPatternsOffersANormOfASum) {
  config.packs = {"microsoft"};
  const char* before = R"(
    torch (%x: f32[1, 2, 4], %r: f32[1, 2, 4], %w: f32[4], %b: f32[4])
      %s: f32[1, 2, 4] = aten::add.Tensor(%x, %r)
      %y: f32[1, 2, 4] = aten::layer_norm(%s, [4], %w, %b, 0.5)
      return %y)";
  const char* expected = R"(
    torch (%x: f32[1, 2, 4], %r: f32[1, 2, 4], %w: f32[4], %b: f32[4])
      %s: f32[1, 2, 4] = aten::add.Tensor(%x, %r)
      %y: f32[1, 2, 4] = aten::layer_norm(%s, [4], %w, %b, 0.5)
        or weave::layer_norm_of_sum(%x, %r, %w, %b, 0.5)
      return %y)";
  EXPECT_EQ(after(match_patterns, before), bare(expected));
}

}  // namespace
}  // namespace opweave::impl
