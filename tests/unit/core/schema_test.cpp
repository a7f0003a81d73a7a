#include "core/plugins/schema.hpp"

#include <gtest/gtest.h>

#include "support/errors.hpp"

namespace opweave::impl {
namespace {

std::string mismatch(const Schema& schema, const std::vector<Argument>& arguments) {
  Arena arena;
  try {
    bind_arguments(schema, arguments, arena);
  } catch (const Decline& decline) {
    return decline.what();
  }
  return "";
}

TEST(Schema, ReadsAliasesListsAndDefaults) {
  const Schema schema = parse_schema(
      "my::op.named(Tensor(a!) self, Tensor?[] at, SymInt[2] pad=[0, -1], *, str mode=\"a, b\", ScalarType? dtype=4, "
      "float eps=1e-05) -> (Tensor(a!) out, Tensor[])");
  EXPECT_EQ(schema.name, "my::op.named");
  EXPECT_TRUE(schema.writes());
  EXPECT_TRUE(schema.parameters[1].optional_items);
  EXPECT_FALSE(schema.parameters[1].optional);
  EXPECT_EQ(items_of(schema.parameters[2].fallback.value())[1].as.i, -1);
  EXPECT_EQ(text_of(schema.parameters[3].fallback.value()), "a, b");
  EXPECT_TRUE(same(schema.parameters[4].fallback.value(), dtype_datum(i64)));
  EXPECT_EQ(schema.parameters[5].fallback.value().as.f, 1e-5);
  EXPECT_EQ(schema.results.size(), 2U);
  EXPECT_TRUE(parse_schema("my::parts(Tensor(a -> *) self) -> Tensor(a)[]").is_view());
}

TEST(Schema, RejectsBrokenText) {
  for (const char* text :
       {"", "op(Tensor x) -> Tensor", "my::op(Tensor x", "my::op(Tensor) -> Tensor", "my::op(int a, int a) -> int",
        "my::op(int a=?) -> int", "my::op(Tensor(a x) -> Tensor x y"}) {
    EXPECT_THROW(parse_schema(text), PluginError) << text;
  }
}

TEST(Schema, BindsByPositionAndNameAndFillsDefaults) {
  const Schema schema = parse_schema("my::op(int a, int[2] b=3, *, bool c=True) -> int");
  Arena arena;
  const std::vector<Datum> bound =
      bind_arguments(schema, std::vector<Argument>{{"", int_datum(1)}, {"c", bool_datum(false)}}, arena);
  EXPECT_TRUE(same(
      arena.list(bound),
      arena.list(std::array{int_datum(1), arena.list(std::array{int_datum(3), int_datum(3)}), bool_datum(false)})));
}

TEST(Schema, NamesTheArgumentThatDoesNotFit) {
  const Schema schema = parse_schema("my::op(int a) -> int");
  EXPECT_EQ(mismatch(schema, {}), "argument 'a' is missing");
  EXPECT_EQ(mismatch(schema, {{"a", float_datum(1)}}), "argument 'a' is not of type int");
  EXPECT_EQ(mismatch(schema, {{"b", int_datum(1)}}), "has no argument 'b'");
  EXPECT_EQ(mismatch(schema, {{"", int_datum(1)}, {"a", int_datum(1)}}), "argument 'a' is given twice");
}

}  // namespace
}  // namespace opweave::impl
