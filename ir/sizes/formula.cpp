#include "ir/sizes/formula.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Op = Formula::Op;

constexpr std::int64_t highest_power = 8;

/// By Op. A name that starts with a space stands between its operands.
constexpr auto spellings = std::to_array<std::string_view>(
    {"",      "",     " + ", " - ",   " * ", " / ",  " // ", " % ", " ** ", "min",   "max",
     "floor", "ceil", "int", "round", "abs", " == ", " != ", " < ", " <= ", " and ", " or "});

std::optional<Sym> on_integers(Op op, Sym a, Sym b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::floor_divide:
      return floor_div(a, b);
    case Op::modulo:
      return mod(a, b);
    case Op::least:
      return min(a, b);
    case Op::greatest:
      return max(a, b);
    case Op::absolute:
      return max(a, 0 - a);
    case Op::power:
      if (!b.known() || b.value() < 0 || b.value() > highest_power) return std::nullopt;
      return product(Dims(static_cast<std::size_t>(b.value()), a));
    case Op::divide:
      return std::nullopt;
    default:
      return a;  // rounding
  }
}

double on_reals(Op op, double a, double b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::subtract:
      return a - b;
    case Op::multiply:
      return a * b;
    case Op::divide:
      return a / b;
    case Op::floor_divide:
      return std::floor(a / b);
    case Op::modulo:
      return a - (b * std::floor(a / b));
    case Op::power:
      return std::pow(a, b);
    case Op::least:
      return std::min(a, b);
    case Op::greatest:
      return std::max(a, b);
    case Op::floor:
      return std::floor(a);
    case Op::ceil:
      return std::ceil(a);
    case Op::truncate:
      return std::trunc(a);
    case Op::round:
      return std::nearbyint(a);
    default:
      return std::abs(a);
  }
}

bool fits(Op comparison, int order) {
  if (comparison == Op::equal || comparison == Op::unequal) return (order == 0) == (comparison == Op::equal);
  return order < (comparison == Op::less ? 0 : 1);
}

/// Each term stands on the side where it is positive.
Formula balanced(Op op, Sym difference) {
  Terms left;
  for (const auto& [monomial, coefficient] : difference.expr()->terms) {
    if (!monomial.empty() && coefficient > 0) left.emplace(monomial, coefficient);
  }
  const auto constant = difference.expr()->terms.find({});
  const bool keeps_constant =
      constant != difference.expr()->terms.end() &&
      (left.empty() || (constant->second > 0 && left.size() + 1 < difference.expr()->terms.size()));
  if (keeps_constant) left.insert(*constant);
  Sym a = difference.expr()->pool->intern(std::move(left));
  Sym b = a - difference;
  if (a.known() && (op == Op::equal || op == Op::unequal)) std::swap(a, b);
  return {.op = op, .operands = {formula_of(a), formula_of(b)}};
}

/// min(a, b) == a is a <= b.
std::optional<Formula> without_extreme(Sym difference) {
  for (const auto& [monomial, coefficient] : difference.expr()->terms) {
    if (monomial.size() != 1 || std::abs(coefficient) != 1) continue;
    const Atom& atom = difference.expr()->pool->atom(monomial.front());
    if (atom.kind != Atom::Kind::min && atom.kind != Atom::Kind::max) continue;
    const Sym other = difference.expr()->pool->of_atom(monomial.front()) - difference * coefficient;
    const std::string_view relation = atom.kind == Atom::Kind::min ? "<=" : ">=";
    if (other == atom.a) return compare(atom.a, relation, atom.b);
    if (other == atom.b) return compare(atom.b, relation, atom.a);
  }
  return std::nullopt;
}

Formula compared_sizes(Op op, Sym a, Sym b) {
  const Sym difference = a - b;
  const auto may_be = [&](bool answer) {
    return (difference.lowest() < 0 && fits(op, -1) == answer) || (difference.highest() > 0 && fits(op, 1) == answer) ||
           (difference.lowest() <= 0 && difference.highest() >= 0 && fits(op, 0) == answer);
  };
  if (may_be(true) != may_be(false)) return truth(may_be(true));
  if ((op == Op::less_or_equal && min(a, b) == a) || (op == Op::less && min(a, b) == b)) return truth(op != Op::less);
  if (const auto simpler = op == Op::equal || op == Op::unequal ? without_extreme(difference) : std::nullopt) {
    return op == Op::equal ? *simpler : negation(*simpler);
  }
  return balanced(op, difference);
}

Formula joined(Op op, const std::vector<Formula>& parts) {
  Formula result{.op = op};
  for (const Formula& part : parts) {
    const Formula condition = part.is_truth() ? part : compare(part, "!=", formula_of(0));
    if (condition == truth(op != Op::all)) return condition;
    for (const Formula& item : condition.op == op ? condition.operands : std::vector{condition}) {
      if (std::ranges::count(result.operands, item) == 0) result.operands.push_back(item);
    }
  }
  return result.operands.size() == 1 ? Formula(result.operands.front()) : result;
}

std::string leaf_text(const Formula& leaf) {
  if (leaf.op == Op::real) {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.begin(), digits.end(), leaf.real).ptr};
  }
  // A division alone is written in parentheses, which only a term of a longer sum needs.
  const std::string text = leaf.size.text();
  return as_atom(leaf.size) != nullptr && text.starts_with('(') ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

std::string Formula::text() const {
  if (op == Op::size || op == Op::real) return leaf_text(*this);
  if (operands.empty()) return op == Op::all ? "True" : "False";
  const std::string_view spelling = spellings.at(static_cast<std::size_t>(op));
  std::vector<std::string> parts;
  for (const Formula& operand : operands) {
    const std::string part = operand.text();
    const bool is_whole = operand.op == Op::real ||
                          (operand.op == Op::size && (operand.size.known() || is_symbol(operand.size))) ||
                          (operand.op >= Op::least && !operand.is_truth());
    const bool binds_less = is_truth() ? operand.op >= Op::all : !is_whole && spelling.starts_with(' ');
    parts.push_back(binds_less ? cat('(', part, ')') : part);
  }
  if (!spelling.starts_with(' ')) return cat(spelling, '(', join(parts, ", "), ')');
  const bool reads_backwards = (op == Op::less || op == Op::less_or_equal) && symbols_in(operands[0]).empty();
  return reads_backwards ? cat(parts[1], op == Op::less ? " > " : " >= ", parts[0]) : join(parts, spelling);
}

Formula make_formula(Op op, std::vector<Formula> operands) {
  if (op >= Op::all) return joined(op, operands);
  if (std::ranges::any_of(operands, &Formula::is_truth)) throw Decline("a condition on sizes uses a bool as a number");
  Formula result{.op = op, .operands = std::move(operands)};
  const Formula& a = result.operands.front();
  const Formula& b = result.operands.back();
  if (a.op == Op::size && b.op == Op::size) {
    if (result.is_comparison()) return compared_sizes(op, a.size, b.size);
    if (const std::optional<Sym> size = on_integers(op, a.size, b.size)) return formula_of(*size);
  }
  const std::optional<bool> decided = result.is_comparison() ? Point().holds(result) : std::nullopt;
  return decided ? truth(*decided) : result;
}

Formula compare(const Formula& a, std::string_view relation, const Formula& b) {
  if (relation == "==" || relation == "!=") return make_formula(relation == "==" ? Op::equal : Op::unequal, {a, b});
  if (relation == "<" || relation == "<=") return make_formula(relation == "<" ? Op::less : Op::less_or_equal, {a, b});
  if (relation == ">" || relation == ">=") return make_formula(relation == ">" ? Op::less : Op::less_or_equal, {b, a});
  throw PluginError(cat("'", relation, "' is no comparison"));
}

Formula compare(Sym a, std::string_view relation, Sym b) { return compare(formula_of(a), relation, formula_of(b)); }

Formula negation(const Formula& condition) {
  if (!condition.is_truth()) return compare(condition, "==", formula_of(0));
  if (condition.is_comparison()) {
    constexpr auto opposites = std::to_array<std::string_view>({"!=", "==", ">=", ">"});
    const std::size_t index = static_cast<std::size_t>(condition.op) - static_cast<std::size_t>(Op::equal);
    return compare(condition.operands[0], opposites.at(index), condition.operands[1]);
  }
  std::vector<Formula> parts;
  std::ranges::transform(condition.operands, std::back_inserter(parts), negation);
  return joined(condition.op == Op::all ? Op::any : Op::all, parts);
}

Formula replace(const Formula& formula, const Bindings& bindings) {
  if (formula.op == Op::size) return formula_of(replace(formula.size, bindings));
  if (formula.operands.empty()) return formula;
  std::vector<Formula> operands;
  operands.reserve(formula.operands.size());
  for (const Formula& operand : formula.operands) operands.push_back(replace(operand, bindings));
  return make_formula(formula.op, std::move(operands));
}

std::vector<Sym> symbols_in(const Formula& formula) {
  std::vector<Sym> found = symbols_in(formula.size);
  for (const Formula& operand : formula.operands) {
    for (const Sym symbol : symbols_in(operand)) {
      if (std::ranges::count(found, symbol) == 0) found.push_back(symbol);
    }
  }
  return found;
}

void Point::set(Sym symbol, std::int64_t value) {
  symbols_[symbol.expr()->terms.begin()->first.front()] = value;
  known_.clear();
}

std::optional<std::int64_t> Point::atom_value(const Symbols& pool, std::uint32_t index) const {
  const Atom& atom = pool.atom(index);
  if (atom.kind == Atom::Kind::symbol) {
    const auto found = symbols_.find(index);
    return found != symbols_.end() ? std::optional(found->second) : std::nullopt;
  }
  const auto a = value(atom.a);
  const auto b = value(atom.b);
  return a && b ? value_of(atom.kind, *a, *b) : std::nullopt;
}

std::optional<std::int64_t> Point::value(Sym size) const {
  if (size.known()) return size.value();
  if (const auto found = known_.find(size.expr()); found != known_.end()) return found->second;
  std::int64_t sum = 0;
  bool defined = true;
  for (const auto& [monomial, coefficient] : size.expr()->terms) {
    std::int64_t term = coefficient;
    for (const std::uint32_t index : monomial) {
      const auto factor = atom_value(*size.expr()->pool, index);
      defined = defined && factor && !__builtin_mul_overflow(term, *factor, &term);
    }
    defined = defined && !__builtin_add_overflow(sum, term, &sum);
  }
  return known_[size.expr()] = defined ? std::optional(sum) : std::nullopt;
}

std::optional<double> Point::value(const Formula& number) const {
  if (number.op == Op::real) return number.real;
  if (number.op == Op::size) {
    const auto whole = value(number.size);
    return whole ? std::optional(static_cast<double>(*whole)) : std::nullopt;
  }
  const auto a = value(number.operands.front());
  const auto b = number.operands.size() > 1 ? value(number.operands.back()) : a;
  const double result = a && b ? on_reals(number.op, *a, *b) : NAN;
  return std::isfinite(result) ? std::optional(result) : std::nullopt;
}

std::optional<int> Point::order(const Formula& comparison) const {
  const auto sign = [](const auto& a, const auto& b) {
    return a && b ? std::optional(static_cast<int>(*a > *b) - static_cast<int>(*a < *b)) : std::nullopt;
  };
  const Formula& a = comparison.operands[0];
  const Formula& b = comparison.operands[1];
  return comparison.compares_sizes() ? sign(value(a.size), value(b.size)) : sign(value(a), value(b));
}

std::optional<bool> Point::holds(const Formula& condition) const {
  if (condition.is_comparison()) {
    const std::optional<int> sign = order(condition);
    return sign ? std::optional(fits(condition.op, *sign)) : std::nullopt;
  }
  const bool decisive = condition.op == Op::any;
  std::optional<bool> result = !decisive;
  for (const Formula& part : condition.operands) {
    const std::optional<bool> answer = holds(part);
    if (answer == decisive) return decisive;
    if (!answer) result.reset();
  }
  return result;
}

}  // namespace opweave::impl
