#include "ir/builder/evaluate/evaluate.hpp"

#include <cmath>

#include "tests/unit/graph_fixture.hpp"

namespace opweave::impl {
namespace {

class Evaluate : public testing::Test, public GraphFixture {
 protected:
  static Integers integers(const Value* value) { return value->is_constant() ? value->data->integers() : Integers{}; }
  static Reals numbers(const Value* value) { return value->is_constant() ? value->data->reals() : Reals{}; }

  Value* matrix = ints({2, 3}, {1, 2, 3, 4, 5, 6});
};

TEST_F(Evaluate, IntegersAreExactAndWrap) {
  constexpr std::int64_t large = (std::int64_t{1} << 62) + 1;
  EXPECT_EQ(integers(op("Add", {ints({large}), ints({2})})), Integers{large + 2});
  EXPECT_EQ(integers(op("Less", {ints({large}), ints({large + 1})})), Integers{1});
  EXPECT_EQ(integers(op("Mul", {ints({1}, {100}, i8), ints({1}, {2}, i8)})), Integers{-56});
  EXPECT_EQ(integers(op("Div", {ints({-7, 7}), ints({2})})), (Integers{-3, 3}));
  EXPECT_EQ(integers(op("Mod", {ints({-7, 7}), ints({2, -2})})), (Integers{1, -1}));
}

TEST_F(Evaluate, FloatsAreRoundedToTheirDtype) {
  EXPECT_EQ(numbers(op("Div", {reals({}, {1}), reals({}, {3})})), Reals{1.0F / 3.0F});
  EXPECT_EQ(numbers(op("Add", {reals({}, {2048}, f16), reals({}, {3}, f16)})), Reals{2052});
  EXPECT_EQ(numbers(op("Round", {reals({3}, {0.5, 1.5, 2.5})})), (Reals{0, 2, 2}));
  EXPECT_TRUE(std::isnan(numbers(op("Max", {reals({}, {1}), reals({}, {NAN})})).at(0)));
}

TEST_F(Evaluate, WhatIsUndefinedIsLeftToTheRuntime) {
  EXPECT_FALSE(op("Div", {ints({1}), ints({0})})->is_constant());
  EXPECT_FALSE(op("Gather", {matrix, ints({2})})->is_constant());
  EXPECT_FALSE(builder.cast(reals({}, {1e30}), i32)->is_constant());
}

TEST_F(Evaluate, ElementsMove) {
  EXPECT_EQ(integers(op("Transpose", {matrix})), (Integers{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(integers(op("Slice", {matrix, ints({-1}), ints({-99}), ints({1}), ints({-2})})), (Integers{3, 1, 6, 4}));
  EXPECT_EQ(integers(op("Tile", {ints({1, 2}), ints({2})})), (Integers{1, 2, 1, 2}));
  EXPECT_EQ(integers(op("Pad", {ints({1, 2, 3}), ints({2, 1})}, {{"mode", "reflect"}})), (Integers{3, 2, 1, 2, 3, 2}));
  EXPECT_EQ(integers(op("Pad", {ints({1, 2, 3}), ints({-1, 1}), ints({}, {9})})), (Integers{2, 3, 9}));
  EXPECT_EQ(integers(op("Trilu", {matrix, ints({}, {1})})), (Integers{0, 2, 3, 0, 0, 6}));
  EXPECT_EQ(integers(op("Where", {ints({2, 1}, {0, 1}, boolean), matrix, ints({0})})), (Integers{0, 0, 0, 4, 5, 6}));
}

TEST_F(Evaluate, IndicesReadAndWrite) {
  EXPECT_EQ(integers(op("Gather", {matrix, ints({-1, 0})}, {attribute("axis", 1)})), (Integers{3, 1, 6, 4}));
  EXPECT_EQ(integers(op("GatherElements", {matrix, ints({1, 2}, {1, 0})})), (Integers{4, 2}));
  EXPECT_EQ(integers(op("GatherND", {matrix, ints({1, 1}, {1})})), (Integers{4, 5, 6}));
  EXPECT_EQ(integers(op("ScatterND", {matrix, ints({2, 2}, {0, 1, 0, 1}), ints({10, 20})}, {{"reduction", "add"}})),
            (Integers{1, 32, 3, 4, 5, 6}));
  EXPECT_EQ(integers(op("OneHot", {ints({2, 0}), ints({}, {3}), ints({5, 7})})), (Integers{5, 5, 7, 7, 5, 5}));
}

TEST_F(Evaluate, ElementsCombine) {
  EXPECT_EQ(integers(op("ReduceSum", {matrix, ints({0})})), (Integers{5, 7, 9}));
  EXPECT_EQ(integers(op("ArgMax", {ints({1, 7, 7})})), Integers{1});
  EXPECT_EQ(integers(op("CumSum", {matrix, ints({}, {1})}, {attribute("exclusive", 1), attribute("reverse", 1)})),
            (Integers{5, 3, 0, 11, 6, 0}));
  EXPECT_EQ(integers(op("MatMul", {matrix, ints({1, 0, -1})})), (Integers{-2, -2}));
  EXPECT_EQ(integers(op("Range", {ints({}, {5}), ints({}, {0}), ints({}, {-2})})), (Integers{5, 3, 1}));
}

/// Stands for a weight in a file, where each read is a system call.
class CountingReads final : public Tensor {
 public:
  explicit CountingReads(const TensorPtr& base) : Tensor(base->dtype(), base->shape()), base_(base) {}
  void read(std::int64_t first, std::int64_t count, std::byte* out) const override {
    ++reads;
    base_->read(first, count, out);
  }
  mutable std::int64_t reads = 0;

 private:
  TensorPtr base_;
};

TEST_F(Evaluate, ArithmeticOnATransposedWeightTakesFewReads) {
  constexpr std::int64_t rows = 600;
  constexpr std::int64_t columns = 2000;
  const auto stored = std::make_shared<CountingReads>(weight("w", {rows, columns})->data);
  Value* x = input({columns, rows});
  const TensorPtr negated = evaluate_lazily(*op("Neg", {x})->producer, {permuted(stored, {1, 0})});
  Value* axes = ints({0});
  const Value* reduced = op("ReduceMin", {x, axes}, {attribute("keepdims", 0)});
  const TensorPtr least = evaluate_lazily(*reduced->producer, {negated, axes->data});
  const TensorPtr difference = evaluate_lazily(*op("Sub", {x, input({rows})})->producer, {negated, least});

  Reals expected;
  for (std::int64_t left = columns; left-- > 0;) expected.insert(expected.end(), rows, static_cast<double>(left));
  EXPECT_TRUE(difference->reals() == expected);
  EXPECT_LT(stored->reads, 5 * rows);  // two passes, each of which reads a stored row in about two parts
}

}  // namespace
}  // namespace opweave::impl
