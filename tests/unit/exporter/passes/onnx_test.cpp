#include "tests/unit/pass_fixture.hpp"

namespace opweave::impl {
namespace {

using OnnxPasses = PassTest;

TEST_F(OnnxPasses, WidenBfloat16) {
  config.float16 = true;
  const char* before = R"(
    onnx 18 (%x: f32[2])
      %0: bf16[2] = Cast(%x, to=16)
      return y=%0)";
  const char* expected = R"(
    onnx 18 (%x: f32[2])
      %0: f32[2] = Cast(%x, to=1)
      return y=%0)";
  EXPECT_EQ(after(widen_bfloat16, before), bare(expected));
}

TEST_F(OnnxPasses, UnshareSubgraphsLeavesThoseThatServeOnce) {
  const char* before = R"(
    onnx 18 (%x: f32[2], %c: bool[])
      %0: f32[2] = If(%c, else_branch=() {
        return %x
      }, then_branch=() {
        %1: f32[2] = Sin(%x)
        return %1
      })
      return y=%0)";
  EXPECT_EQ(after(unshare_subgraphs, before), bare(before));
}

TEST_F(OnnxPasses, DceDropsUnreadNodesAndOutputsButNoCheck) {
  const char* before = R"(
    onnx 18 (%x: f32[1, 1, 4], %i: i64[])
      %0: f32[1, 1, 4] = Sin(%x)
      %1: f32[1, 4] = check Gather(%x, %i)
      %2: f32[1, 1, 3], %3: i64[1, 1, 3] = MaxPool(%x, kernel_shape=[2])
      return y=%2)";
  const char* expected = R"(
    onnx 18 (%x: f32[1, 1, 4], %i: i64[])
      %0: f32[1, 4] = check Gather(%x, %i)
      %1: f32[1, 1, 3] = MaxPool(%x, kernel_shape=[2])
      return y=%1)";
  EXPECT_EQ(after(eliminate_dead_code, before), bare(expected));
}

TEST_F(OnnxPasses, MergeConstantsKeepsOneOfEach) {
  const char* before = R"(
    onnx 18 ()
      %0: f32[] = constant(2)
      %1: f32[] = constant(2)
      %a: f32[2] = weight(1, 2)
      %b: f32[2] = weight(1, 3)
      %2: f32[2] = Sum(%0, %1, %a, %b)
      return y=%2)";
  const char* expected = R"(
    onnx 18 ()
      %0: f32[] = constant(2)
      %a: f32[2] = weight(1, 2)
      %b: f32[2] = weight(1, 3)
      %1: f32[2] = Sum(%0, %0, %a, %b)
      return y=%1)";
  EXPECT_EQ(after(merge_constants, before), bare(expected));
}

TEST_F(OnnxPasses, FoldConstantsTransposesAWeight) {
  const char* before = R"(
    onnx 18 (%x: f32[n, 2])
      %w: f32[2, 2] = weight(1, 2, 3, 4)
      %0: f32[2, 2] = Transpose(%w, perm=[1, 0])
      %1: f32[n, 2] = MatMul(%x, %0)
      return y=%1)";
  const char* expected = R"(
    onnx 18 (%x: f32[n, 2])
      %w: f32[2, 2] = weight(1, 3, 2, 4)
      %0: f32[n, 2] = MatMul(%x, %w)
      return y=%0)";
  EXPECT_EQ(after(fold_constants, before, eliminate_dead_code), bare(expected));
}

TEST_F(OnnxPasses, CanonicalizeFusesABiasAndMergesEqualNodes) {
  const char* before = R"(
    onnx 18 (%x: f32[n, 2])
      %w: f32[2, 2] = weight(1, 2, 3, 4)
      %0: f32[n, 2] = MatMul(%x, %w)
      %b: f32[2] = weight(5, 6)
      %1: f32[n, 2] = Add(%0, %b)
      %2: f32[n, 2] = Sin(%1)
      %3: f32[n, 2] = Sin(%1)
      return y=%2, z=%3)";
  const char* expected = R"(
    onnx 18 (%x: f32[n, 2])
      %w: f32[2, 2] = weight(1, 2, 3, 4)
      %b: f32[2] = weight(5, 6)
      %0: f32[n, 2] = Gemm(%x, %w, %b, beta=1.0)
      %1: f32[n, 2] = Sin(%0)
      return y=%1, z=%1)";
  EXPECT_EQ(after(canonicalize, before, eliminate_dead_code), bare(expected));
}

TEST_F(OnnxPasses, WorkaroundsFollowTheProfile) {
  const char* before = R"(
    onnx 18 (%x: f32[1, 1, 4])
      %0: f32[1, 1, 3] = MaxPool(%x, kernel_shape=[2])
      return y=%0)";
  EXPECT_EQ(after(apply_workarounds, before), bare(before));
  config.profile = "onnxruntime";  // whose MaxPool hides a NaN
  EXPECT_TRUE(after(apply_workarounds, before).ends_with(bare(R"(
      %13: f32[] = constant(nan)
      %14: f32[1, 1, 3] = Where(%12, %13, %11)
      return y=%14)")));
}

TEST_F(OnnxPasses, RenameSwapsNames) {
  config.rename_inputs = {{"a", "b"}, {"1", "a"}};
  config.rename_outputs = {{"y", "difference"}};
  const char* before = R"(
    onnx 18 (%a: f32[2], %b: f32[2])
      %0: f32[2] = Sub(%a, %b)
      return y=%0)";
  const char* expected = R"(
    onnx 18 (%b: f32[2], %a: f32[2])
      %0: f32[2] = Sub(%b, %a)
      return difference=%0)";
  EXPECT_EQ(after(rename_ports, before), bare(expected));
}

TEST_F(OnnxPasses, Float16LeavesWhatIsKept) {
  config.float16 = true;
  config.keep_float32 = {"Cos"};
  const char* before = R"(
    onnx 18 (%x: f32[2])
      %0: f32[2] = Relu(%x)
      %1: f32[2] = Cos(%0)
      return y=%1)";
  const char* expected = R"(
    onnx 18 (%x: f16[2])
      %0: f16[2] = Relu(%x)
      %1: f32[2] = Cast(%0, to=1)
      %2: f32[2] = Cos(%1)
      %3: f16[2] = Cast(%2, to=10)
      return y=%3)";
  EXPECT_EQ(after(convert_to_float16, before), bare(expected));
}

TEST_F(OnnxPasses, Int32CastsAtTheEdges) {
  config.int32 = true;
  const char* before = R"(
    onnx 18 (%x: i64[2])
      %0: i64[2] = Neg(%x)
      return y=%0)";
  const char* expected = R"(
    onnx 18 (%x: i32[2])
      %0: i64[2] = Cast(%x, to=7)
      %1: i64[2] = Neg(%0)
      %2: i32[2] = Cast(%1, to=6)
      return y=%2)";
  EXPECT_EQ(after(convert_ports_to_int32, before), bare(expected));
}

TEST_F(OnnxPasses, SeparateOutputsCopiesAnInput) {
  const char* before = R"(
    onnx 18 (%x: f32[2])
      return y=%x)";
  const char* expected = R"(
    onnx 18 (%x: f32[2])
      %0: f32[2] = Identity(%x)
      return y=%0)";
  EXPECT_EQ(after(separate_outputs, before), bare(expected));
}

TEST_F(OnnxPasses, MetadataOfTheConfigReplacesTheModels) {
  config.metadata = {{"author", "new"}};
  const char* before = R"(
    onnx 18 (%x: f32[2])
      metadata('author', 'old')
      return y=%x)";
  const char* expected = R"(
    onnx 18 (%x: f32[2])
      metadata('author', 'new')
      return y=%x)";
  EXPECT_EQ(after(add_metadata, before), bare(expected));
}

TEST_F(OnnxPasses, LegalizeReplacesADeniedIdentity) {
  config.deny = {"Identity"};
  const char* before = R"(
    onnx 18 (%x: f32[2])
      %0: f32[2] = Identity(%x)
      return y=%0)";
  const char* expected = R"(
    onnx 18 (%x: f32[2])
      %0: f32[2] = Cast(%x, to=1)
      return y=%0)";
  EXPECT_EQ(after(legalize, before), bare(expected));
}

TEST_F(OnnxPasses, CheckLegalityRefusesOnlyWhatIsDenied) {
  const char* before = R"(
    onnx 18 (%x: f32[2])
      %0: f32[2] = Sin(%x)
      return y=%0)";
  EXPECT_EQ(after(check_legality, before), bare(before));
  config.deny = {"Sin"};
  EXPECT_THROW(after(check_legality, before), ExportError);
}

}  // namespace
}  // namespace opweave::impl
