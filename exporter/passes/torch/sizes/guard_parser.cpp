#include "exporter/passes/torch/sizes/guard_parser.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Op = Formula::Op;
using Spelling = std::pair<std::string_view, Op>;

constexpr auto sums = std::to_array<Spelling>({{"+", Op::add}, {"-", Op::subtract}});
constexpr auto products =
    std::to_array<Spelling>({{"*", Op::multiply}, {"//", Op::floor_divide}, {"/", Op::divide}, {"%", Op::modulo}});
constexpr auto functions = std::to_array<Spelling>({{"min(", Op::least},
                                                    {"max(", Op::greatest},
                                                    {"torch.sym_min(", Op::least},
                                                    {"torch.sym_max(", Op::greatest},
                                                    {"math.floor(", Op::floor},
                                                    {"math.ceil(", Op::ceil},
                                                    {"math.trunc(", Op::truncate},
                                                    {"int(", Op::truncate},
                                                    {"round(", Op::round},
                                                    {"abs(", Op::absolute}});

Formula real_number(double value) { return {.op = Op::real, .real = value}; }

/// What it cannot read throws Decline.
class Parser {
 public:
  Parser(std::string_view text, const SizesByText& sizes, GuardSyntax& form)
      : rest_(text), sizes_(sizes), form_(form) {}

  Formula run() {
    const Formula whole = make_formula(Op::all, {disjunction()});
    if (!trim(rest_).empty()) give_up();
    return whole;
  }

 private:
  static constexpr int deepest = 100;

  [[noreturn]] static void give_up() { throw Decline("not understood"); }
  bool take(std::string_view token) {
    rest_ = trim(rest_);
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }
  template <std::size_t Count>
  std::optional<Op> take_one_of(const std::array<Spelling, Count>& spellings) {
    const auto found = std::ranges::find_if(spellings, [&](const Spelling& spelling) { return take(spelling.first); });
    return found != spellings.end() ? std::optional(found->second) : std::nullopt;
  }
  Formula closed(Formula inner) {
    if (!take(")")) give_up();
    return inner;
  }

  Formula disjunction() {
    Formula value = conjunction();
    while (take("or ")) value = make_formula(Op::any, {value, conjunction()});
    return value;
  }

  Formula conjunction() {
    Formula value = comparison();
    while (take("and ")) value = make_formula(Op::all, {value, comparison()});
    return value;
  }

  void note_sides(const Formula& a, const Formula& b) {
    const auto is_number = [](const Formula& side) { return side.op == Op::size && side.size.known(); };
    const Formula& number = is_number(a) ? a : b;
    const Formula& other = is_number(a) ? b : a;
    form_.limit = ++comparisons_ == 1 && is_number(number) ? std::optional(number.size.value()) : std::nullopt;
    form_.is_bare = other.op == Op::size && is_symbol(other.size);
  }

  Formula comparison() {
    bool negated = false;
    while (take("not ")) negated = !negated;
    Formula value = sum();
    for (const std::string_view relation : {"==", "!=", "<=", ">=", "<", ">"}) {
      if (!take(relation)) continue;
      const Formula other = sum();
      note_sides(value, other);
      value = compare(value, relation, other);
      break;
    }
    return negated ? negation(value) : value;
  }

  Formula sum() {
    Formula value = term();
    while (const std::optional<Op> op = take_one_of(sums)) value = make_formula(*op, {value, term()});
    return value;
  }

  Formula term() {
    Formula value = factor();
    while (const std::optional<Op> op = take_one_of(products)) value = make_formula(*op, {value, factor()});
    return value;
  }

  Formula factor() {
    if (++depth_ > deepest) give_up();
    Formula value = take("-") ? make_formula(Op::multiply, {formula_of(-1), factor()}) : atom();
    if (take("**")) value = make_formula(Op::power, {value, factor()});
    --depth_;
    return value;
  }

  Formula atom() {
    if (const std::optional<Sym> size = named_size()) return formula_of(*size);
    if (take("(") || take("float(") || take("torch.sym_float(")) return closed(disjunction());
    if (take("math.sqrt(") || take("torch._sym_sqrt("))
      return make_formula(Op::power, {closed(sum()), real_number(0.5)});
    if (const std::optional<Op> op = take_one_of(functions)) {
      form_.needs_python = form_.needs_python || *op == Op::round || *op == Op::absolute;
      Formula value = sum();
      if (*op != Op::least && *op != Op::greatest) return make_formula(*op, {closed(value)});
      while (take(",")) value = make_formula(*op, {value, sum()});
      return closed(value);
    }
    if (take("True")) return truth(true);
    return take("False") ? truth(false) : number();
  }

  std::optional<Sym> named_size() {
    rest_ = trim(rest_);
    // Of the names that the text starts with, the longest sorts last.
    for (auto found = sizes_.upper_bound(rest_); found != sizes_.begin();) {
      const auto& [name, size] = *--found;
      if (name.empty() || rest_.empty() || name.front() != rest_.front()) break;
      const char next = rest_.size() > name.size() ? rest_[name.size()] : ' ';
      if (!rest_.starts_with(name) || std::isalnum(static_cast<unsigned char>(next)) != 0 || next == '(' || next == '.')
        continue;
      rest_.remove_prefix(name.size());
      return size;
    }
    return std::nullopt;
  }

  Formula number() {
    double real = 0;
    std::int64_t whole = 0;
    const auto as_real = std::from_chars(rest_.begin(), rest_.end(), real);
    const auto as_whole = std::from_chars(rest_.begin(), rest_.end(), whole);
    if (as_real.ec != std::errc()) give_up();
    rest_ = {as_real.ptr, rest_.end()};
    return as_whole.ec == std::errc() && as_whole.ptr == as_real.ptr ? formula_of(whole) : real_number(real);
  }

  std::string_view rest_;
  const SizesByText& sizes_;
  GuardSyntax& form_;
  int comparisons_ = 0;
  int depth_ = 0;
};

}  // namespace

std::optional<Formula> parse_guard(std::string_view text, const SizesByText& sizes, GuardSyntax& form) {
  constexpr std::size_t longest = 16 << 10;
  try {
    return text.size() <= longest ? std::optional(Parser(text, sizes, form).run()) : std::nullopt;
  } catch (const Decline&) {
    return std::nullopt;
  }
}

}  // namespace opweave::impl
