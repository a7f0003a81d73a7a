#include "ir/sizes/sym.hpp"

#include <gtest/gtest.h>

#include <random>

#include "support/errors.hpp"

namespace opweave::impl {
namespace {

TEST(Sym, EqualPolynomialsAreEqual) {
  Symbols symbols;
  const Sym a = symbols.symbol("a");
  const Sym b = symbols.symbol("b");
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a - a, 0);
  EXPECT_NE(a, b);
  EXPECT_EQ((a * 2 - b + 1).text(), "2*a - b + 1");
}

TEST(Sym, DivisionsWithoutRestCancel) {
  Symbols symbols;
  const Sym a = symbols.symbol("a");
  const Sym b = symbols.symbol("b");
  EXPECT_EQ(floor_div(a * b * 6, a * 2), b * 3);
  EXPECT_EQ(floor_div((a + 1) * b, a + 1), b);
  EXPECT_EQ(floor_div(floor_div(a, 2), 3), floor_div(a, 6));
  EXPECT_EQ(mod(a * 4 + 3, 2), 1);
}

TEST(Sym, BoundsDecideExtremes) {
  Symbols symbols;
  const Sym a = symbols.symbol("a", 1, 8);
  EXPECT_EQ(min(a, 8), a);
  EXPECT_EQ(max(a, 0), a);
  EXPECT_EQ(min(symbols.unknown(), unbounded).highest(), unbounded);
  EXPECT_EQ(min(a, 4).highest(), 4);
}

TEST(Sym, OverflowDeclines) {
  EXPECT_THROW(Sym(unbounded) + 1, Decline);
  EXPECT_THROW(floor_div(1, 0), Decline);
}

/// Whatever is simplified or bounded must hold for the numbers too.
TEST(Sym, AgreesWithArithmeticOnNumbers) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp, bugprone-random-generator-seed)
  const auto pick = [&](int low, int high) { return std::uniform_int_distribution<std::int64_t>(low, high)(random); };
  for (int round = 0; round < 400; ++round) {
    Symbols symbols;
    Bindings bindings;
    std::vector<std::pair<Sym, Sym>> known;
    for (const std::int64_t lowest : {0, 1, -9}) {
      known.emplace_back(symbols.symbol("s", lowest), lowest + pick(0, 12));
      bindings[known.back().first.expr()->id] = known.back().second;
      const std::int64_t constant = pick(-4, 6);
      known.emplace_back(constant, constant);
    }
    for (int step = 0; step < 8; ++step) {
      const auto [a, x] = known[static_cast<std::size_t>(pick(0, static_cast<int>(known.size()) - 1))];
      const auto [b, y] = known[static_cast<std::size_t>(pick(0, static_cast<int>(known.size()) - 1))];
      using Operation = Sym (*)(Sym, Sym);
      const auto operations = std::to_array<Operation>({operator+, operator-, operator*, min, max, floor_div, mod});
      const Operation operation = operations.at(static_cast<std::size_t>(pick(0, y == 0 ? 4 : 6)));
      const auto& [size, number] = known.emplace_back(operation(a, b), operation(x, y));
      ASSERT_EQ(substitute(size, bindings), number) << size.text();
      ASSERT_LE(size.lowest(), number.value()) << size.text();
      ASSERT_GE(size.highest(), number.value()) << size.text();
    }
  }
}

}  // namespace
}  // namespace opweave::impl
