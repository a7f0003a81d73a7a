// Python expressions of sizes: the conditions that a program relies on, and the numbers inside them.
#pragma once

#include <string_view>
#include <unordered_map>

#include "ir/sizes/sym.hpp"

namespace opweave::impl {

/// Integer arithmetic on sizes is one leaf. The rest has Python's meaning, in float64.
struct Formula {
  enum class Op : std::uint8_t {
    size,
    real,
    add,
    subtract,
    multiply,
    divide,
    floor_divide,
    modulo,
    power,
    least,
    greatest,
    floor,
    ceil,
    truncate,
    round,
    absolute,
    // The rest are true or false.
    equal,
    unequal,
    less,
    less_or_equal,
    all,
    any
  };

  Op op = Op::all;  ///< with no operands, true
  Sym size;
  double real = 0;
  std::vector<Formula> operands;

  [[nodiscard]] bool is_comparison() const { return op >= Op::equal && op < Op::all; }
  [[nodiscard]] bool is_truth() const { return op >= Op::equal; }
  /// Whether it compares two integer expressions.
  [[nodiscard]] bool compares_sizes() const {
    return is_comparison() && operands[0].op == Op::size && operands[1].op == Op::size;
  }
  /// As Python would write it: "time <= 100".
  [[nodiscard]] std::string text() const;

  friend bool operator==(const Formula&, const Formula&) = default;
};

inline Formula formula_of(Sym size) { return {.op = Formula::Op::size, .size = size}; }
inline Formula truth(bool value) { return {.op = value ? Formula::Op::all : Formula::Op::any}; }
/// The operation in its plainest form. A condition that the proven bounds decide becomes a `truth`.
Formula make_formula(Formula::Op op, std::vector<Formula> operands);
/// `relation` is one of == != < <= > >=. Throws PluginError for any other.
Formula compare(const Formula& a, std::string_view relation, const Formula& b);
Formula compare(Sym a, std::string_view relation, Sym b);
Formula negation(const Formula& condition);
Formula replace(const Formula& formula, const Bindings& bindings);
/// The distinct symbols in `formula`.
std::vector<Sym> symbols_in(const Formula& formula);

/// A number for each of some symbols, at which sizes and formulas are evaluated.
class Point {
 public:
  void set(Sym symbol, std::int64_t value);
  /// None if a symbol has no number, or the arithmetic overflows or is undefined.
  [[nodiscard]] std::optional<std::int64_t> value(Sym size) const;
  [[nodiscard]] std::optional<double> value(const Formula& number) const;
  [[nodiscard]] std::optional<bool> holds(const Formula& condition) const;
  /// The sign of a comparison's left side less its right side.
  [[nodiscard]] std::optional<int> order(const Formula& comparison) const;

 private:
  [[nodiscard]] std::optional<std::int64_t> atom_value(const Symbols& pool, std::uint32_t index) const;

  std::map<std::uint32_t, std::int64_t> symbols_;  ///< by the atom's index
  mutable std::unordered_map<const Expr*, std::optional<std::int64_t>> known_;
};

}  // namespace opweave::impl
