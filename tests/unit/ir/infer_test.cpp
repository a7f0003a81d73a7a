#include <algorithm>

#include "tests/unit/graph_fixture.hpp"

namespace opweave::impl {
namespace {

class Infer : public testing::Test, public GraphFixture {
 protected:
  static Dims dims(const Value* value) { return value->type.dims.value(); }
  static bool is_unknown(Sym size) { return as_atom(size) != nullptr && as_atom(size)->name.empty(); }

  Sym n = symbol("n");
  Sym m = symbol("m");
};

TEST_F(Infer, OpenSizesBroadcastOnlyWhereTheResultIsCertain) {
  EXPECT_EQ(dims(op("Add", {input({n, 1}), input({3, 1, m})})), (Dims{3, n, m}));
  EXPECT_EQ(dims(op("Add", {input({n}), input({5})})), Dims{5});
  EXPECT_TRUE(is_unknown(dims(op("Add", {input({n}), input({m})}))[0]));
  EXPECT_THROW(op("Add", {input({2}), input({3})}), PluginError);
}

TEST_F(Infer, ReshapeResolvesZeroAndMinusOne) {
  Value* x = input({n, m, 6});
  EXPECT_EQ(dims(op("Reshape", {x, ints({0, -1, 3})})), (Dims{n, m * 2, 3}));
  EXPECT_EQ(dims(op("Reshape", {input({0, 4}), ints({2, 0})}, {attribute("allowzero", 1)})), (Dims{2, 0}));
  EXPECT_EQ(op("Reshape", {x, input({4}, i64)})->rank(), 4);
  EXPECT_THROW(op("Reshape", {input({2, 3}), ints({4, 2})}), PluginError);
}

/// How many positions ONNX's Slice visits.
std::int64_t slice_length(std::int64_t length, std::int64_t start, std::int64_t end, std::int64_t step) {
  if (length == 0) return 0;
  start = std::clamp<std::int64_t>(start < 0 ? start + length : start, 0, step > 0 ? length : length - 1);
  end = std::clamp<std::int64_t>(end < 0 ? end + length : end, step > 0 ? 0 : -1, step > 0 ? length : length - 1);
  std::int64_t count = 0;
  for (std::int64_t at = start; step > 0 ? at < end : at > end; at += step) ++count;
  return count;
}

TEST_F(Infer, TheLengthOfASliceHoldsForEveryLengthOfItsAxis) {
  Value* x = input({n});
  for (const std::int64_t start : {-unbounded, -3L, -1L, 0L, 2L, 99L}) {
    for (const std::int64_t end : {-unbounded, -4L, -1L, 0L, 3L, 99L}) {
      for (const std::int64_t step : {-2, -1, 1, 3}) {
        const Sym count = dims(op("Slice", {x, ints({start}), ints({end}), ints({0}), ints({step})}))[0];
        for (std::int64_t length = 0; length < 7; ++length) {
          EXPECT_EQ(substitute(count, {{n.expr()->id, length}}), Sym(slice_length(length, start, end, step)))
              << length << "[" << start << ":" << end << ":" << step << "]";
        }
      }
    }
  }
}

TEST_F(Infer, SizesFlowThroughShapeArithmetic) {
  Value* shape = op("Shape", {input({n, m, 4})});
  Value* rows = op("Mul", {op("Gather", {shape, ints({0})}), op("Slice", {shape, ints({1}), ints({2})})});
  Value* wanted = op("Concat", {op("Div", {op("Add", {rows, rows}), ints({2})}), ints({7})}, {attribute("axis", 0)});
  EXPECT_EQ(dims(op("ConstantOfShape", {wanted})), (Dims{n * m, 7}));
}

TEST_F(Infer, DivisionOfWhatMayBeNegativeIsNotFollowed) {
  Value* less = op("Sub", {op("Shape", {input({n})}), ints({5})});
  EXPECT_FALSE(op("Div", {less, ints({2})})->sizes);
}

TEST_F(Infer, WindowsSlideOverOpenSizes) {
  Value* x = input({n, 3, m});
  EXPECT_EQ(dims(op("Conv", {x, input({8, 3, 3})}, {{"pads", Integers{1, 1}}})), (Dims{n, 8, m}));
  EXPECT_EQ(dims(op("ConvTranspose", {x, input({3, 5, 2})}, {{"strides", Integers{2}}})), (Dims{n, 5, m * 2}));
  // The fourth window would start in the padding.
  const std::vector<Attribute> pool{
      attribute("ceil_mode", 1), {"kernel_shape", Integers{2}}, {"pads", Integers{1, 1}}, {"strides", Integers{2}}};
  EXPECT_EQ(dims(op("MaxPool", {input({1, 1, 5})}, pool)), (Dims{1, 1, 3}));
}

TEST_F(Infer, ProductsKeepTheirBatchAxes) {
  EXPECT_EQ(dims(op("MatMul", {input({n, 1, m, 4}), input({3, 4, 5})})), (Dims{n, 3, m, 5}));
  EXPECT_EQ(dims(op("MatMul", {input({4}), input({n, 4, 5})})), (Dims{n, 5}));
  EXPECT_EQ(dims(op("Einsum", {input({n, m, 4}), input({4, 2})}, {{"equation", "...k, ka"}})), (Dims{n, m, 2}));
}

TEST_F(Infer, ABranchKeepsOnlySizesThatExistOutside) {
  Value* x = input({n, 3});
  const auto branch = [&](const char* name) {
    builder.open_graph();
    return builder.close_graph({op(name, {x}), op("NonZero", {x})});
  };
  Graph* then = branch("Sin");
  Graph* otherwise = branch("Cos");
  otherwise->outputs[1]->type = then->outputs[1]->type;
  const auto results = builder.emit(
      {.op = "If", .inputs = {input({}, boolean)}, .attributes = {{"then_branch", then}, {"else_branch", otherwise}}},
      2);
  EXPECT_EQ(dims(results[0]), (Dims{n, 3}));
  EXPECT_NE(dims(results[1])[1], dims(then->outputs[1])[1]);
}

TEST_F(Infer, ALoopKeepsTheCarriedSizesThatItsBodyKeeps) {
  Value* x = input({n, 3});
  Value* trips = builder.scalar_of(n);
  builder.open_graph();
  input({}, i64);
  Value* condition = input({}, boolean);
  Value* state = input({model.symbols->unknown(), 3});
  Graph* body = builder.close_graph({condition, op("Concat", {state, x}, {attribute("axis", 0)}), op("Sin", {x})});
  const auto results = builder.emit({.op = "Loop", .inputs = {trips, nullptr, x}, .attributes = {{"body", body}}}, 2);
  EXPECT_TRUE(is_unknown(dims(results[0])[0]));
  EXPECT_EQ(dims(results[0])[1], Sym(3));
  EXPECT_EQ(dims(results[1]), (Dims{n, n, 3}));
}

TEST_F(Infer, TensorsOfASequenceMayDifferFromEachOther) {
  Value* both = op("SequenceConstruct", {input({2, n}), input({3, n})});
  const Dims first = dims(op("SequenceAt", {both, ints({}, {0})}));
  EXPECT_EQ(first[1], n);
  EXPECT_NE(first[0], dims(op("SequenceAt", {both, ints({}, {1})}))[0]);
}

TEST_F(Infer, TheOnnxLibraryTypesOtherOperators) {
  EXPECT_EQ(op("Det", {input({n, 3, 3}, f64)})->type, (Type{f64, Dims{n}}));
}

TEST(InferAtOpset9, ReadsAttributesThatLaterBecameInputs) {
  GraphFixture g(9);
  const Sym n = g.symbol("n", 2);
  Value* x = g.op("Pad", {g.input({n, 4})}, {{"pads", Integers{1, 0, 2, 0}}});
  x = g.op("Slice", {x}, {{"starts", Integers{1}}, {"ends", Integers{-1}}});
  EXPECT_EQ(g.op("Unsqueeze", {x}, {{"axes", Integers{1}}})->type.dims, (Dims{n + 1, 1, 4}));
}

}  // namespace
}  // namespace opweave::impl
