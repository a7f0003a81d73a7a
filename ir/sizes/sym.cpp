#include "ir/sizes/sym.hpp"

#include <algorithm>
#include <numeric>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Monomial = Terms::key_type;

// Far above any real size, and low enough that a hostile one cannot grow exponentially.
constexpr std::size_t most_terms = 512;
constexpr std::size_t most_factors = 64;
constexpr std::int64_t most_operations = 4096;
/// A tensor's size with a longer formula tells nothing, and each further operation on it would cost more.
constexpr std::int64_t longest_formula = 48;

[[noreturn]] void overflow() { throw Decline("a size does not fit in 64 bits"); }

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_add_overflow(a, b, &result)) overflow();
  return result;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  if (__builtin_mul_overflow(a, b, &result)) overflow();
  return result;
}

std::int64_t floored_quotient(std::int64_t a, std::int64_t b) {
  if (b == -1) return checked_mul(a, -1);
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::int64_t floored_rest(std::int64_t a, std::int64_t b) {
  if (b == -1) return 0;
  return (a % b) + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
}

/// Bounds, where the ends of int64 stand for infinity.
struct Interval {
  std::int64_t low;
  std::int64_t high;

  static bool infinite(std::int64_t x) { return x == unbounded || x <= -unbounded; }
  static std::int64_t times(std::int64_t a, std::int64_t b) {
    std::int64_t result = 0;
    if (a == 0 || b == 0) return 0;
    if (infinite(a) || infinite(b) || __builtin_mul_overflow(a, b, &result)) {
      return (a < 0) == (b < 0) ? unbounded : -unbounded;
    }
    return result;
  }
  static std::int64_t plus(std::int64_t a, std::int64_t b, std::int64_t otherwise) {
    std::int64_t result = 0;
    return infinite(a) || infinite(b) || __builtin_add_overflow(a, b, &result) ? otherwise : result;
  }
  Interval operator+(Interval other) const {
    return {plus(low, other.low, -unbounded), plus(high, other.high, unbounded)};
  }
  Interval operator*(Interval other) const {
    const auto corners = {times(low, other.low), times(low, other.high), times(high, other.low),
                          times(high, other.high)};
    return {std::min(corners), std::max(corners)};
  }
};

Symbols& pool_of(Sym a, Sym b) { return *(a.known() ? b : a).expr()->pool; }

Terms terms_of(Sym size) {
  if (!size.known()) return size.expr()->terms;
  return size.value() == 0 ? Terms{} : Terms{{{}, size.value()}};
}

void accumulate(Terms& sum, const Monomial& monomial, std::int64_t coefficient) {
  std::int64_t& total = sum[monomial];
  total = checked_add(total, coefficient);
  if (total == 0) sum.erase(monomial);
}

void accumulate_product(Terms& sum, const Terms& terms, const Monomial& factor, std::int64_t scale) {
  for (const auto& [monomial, coefficient] : terms) {
    Monomial merged;
    std::ranges::merge(monomial, factor, std::back_inserter(merged));
    if (merged.size() > most_factors) overflow();
    accumulate(sum, merged, checked_mul(coefficient, scale));
  }
  if (sum.size() > most_terms) throw Decline("a size has too many terms");
}

const Terms::value_type& leading(const Terms& terms) {
  return *std::ranges::max_element(terms, [](const auto& a, const auto& b) {
    return a.first.size() != b.first.size() ? a.first.size() < b.first.size() : a.first < b.first;
  });
}

/// Long division, if it leaves no rest.
std::optional<Terms> exact_quotient(Terms rest, const Terms& divisor) {
  const auto& [lead, lead_coefficient] = leading(divisor);
  Terms quotient;
  while (!rest.empty()) {
    const auto [top, coefficient] = leading(rest);
    if (!std::ranges::includes(top, lead) || floored_rest(coefficient, lead_coefficient) != 0) return std::nullopt;
    Monomial factor;
    std::ranges::set_difference(top, lead, std::back_inserter(factor));
    const std::int64_t scale = floored_quotient(coefficient, lead_coefficient);
    accumulate(quotient, factor, scale);
    accumulate_product(rest, divisor, factor, checked_mul(scale, -1));
  }
  return quotient;
}

/// size = divisor * whole + rest, with as much in `whole` as divides evenly and a constant of the rest not below 0.
std::pair<Sym, Sym> separate(Sym size, std::int64_t divisor) {
  Terms whole;
  Terms rest;
  for (const auto& [monomial, coefficient] : size.expr()->terms) {
    const bool splits = monomial.empty() || coefficient % divisor == 0;
    accumulate(whole, monomial, splits ? floored_quotient(coefficient, divisor) : 0);
    accumulate(rest, monomial, splits ? floored_rest(coefficient, divisor) : coefficient);
  }
  return {size.expr()->pool->intern(whole), size.expr()->pool->intern(rest)};
}

Sym divide_rest(Sym rest, std::int64_t divisor) {
  if (rest.lowest() >= 0 && rest.highest() < divisor) return 0;
  Terms terms = terms_of(rest);
  const std::int64_t constant = terms.contains({}) ? terms[{}] : 0;
  if (const Atom* inner = as_atom(rest - constant);
      inner != nullptr && inner->kind == Atom::Kind::floor_div && inner->b.known() && inner->b.value() > 0) {
    return floor_div(inner->a + inner->b * constant, inner->b * divisor);
  }
  std::int64_t common = divisor;
  for (const auto& [monomial, coefficient] : terms) {
    if (!monomial.empty()) common = std::gcd(common, coefficient % divisor);
  }
  if (common > 1) return floor_div(separate(rest, common).first, divisor / common);
  const auto bound = [&](std::int64_t end) { return Interval::infinite(end) ? end : floored_quotient(end, divisor); };
  return rest.expr()->pool->operation(
      {Atom::Kind::floor_div, rest, divisor, {}, bound(rest.lowest()), bound(rest.highest())});
}

bool is_operand(Sym operand, Sym of, Atom::Kind kind) {
  const Atom* atom = as_atom(of);
  return atom != nullptr && atom->kind == kind && (atom->a == operand || atom->b == operand);
}

bool proven_not_above(Sym a, Sym b) {
  if (a == b || (a.highest() <= b.lowest() && (b.known() || !Interval::infinite(b.lowest())))) return true;
  if (is_operand(b, a, Atom::Kind::min) || is_operand(a, b, Atom::Kind::max)) return true;
  return !a.known() && !b.known() && (b - a).lowest() >= 0;
}

Sym extreme(Atom::Kind kind, Sym a, Sym b) {
  const bool least = kind == Atom::Kind::min;
  if (proven_not_above(a, b)) return least ? a : b;
  if (proven_not_above(b, a)) return least ? b : a;
  if (a.known() || (!b.known() && b.expr()->id < a.expr()->id)) std::swap(a, b);
  // max(max(x, 2) - 5, 0) is max(x - 5, 0), so a chain of slices keeps a short formula.
  if (const auto constant = a.expr()->terms.find({}); b.known()) {
    const Sym offset = constant != a.expr()->terms.end() ? constant->second : 0;
    if (const Atom* inner = as_atom(a - offset); inner != nullptr && inner->kind == kind && inner->b.known()) {
      return extreme(kind, inner->a + offset, extreme(kind, inner->b + offset, b));
    }
  }
  const auto pick = [&](std::int64_t x, std::int64_t y) { return least ? std::min(x, y) : std::max(x, y); };
  return pool_of(a, b).operation({kind, a, b, {}, pick(a.lowest(), b.lowest()), pick(a.highest(), b.highest())});
}

void add_broadcast_operands(Sym size, Dims& operands) {
  if (const Atom* atom = as_atom(size); atom != nullptr && atom->kind == Atom::Kind::broadcast) {
    add_broadcast_operands(atom->a, operands);
    add_broadcast_operands(atom->b, operands);
  } else if (std::ranges::count(operands, size) == 0) {
    operands.push_back(size);
  }
}

/// Whether `other` is 1 wherever `size` is, as min(n, 512) is beside n. Then `size` decides what they broadcast to.
bool is_one_with(Sym size, Sym other) {
  try {
    return size != other && is_symbol(size) && replace(other, {{size.expr()->id, 1}}) == 1;
  } catch (const Decline&) {
    return false;
  }
}

std::string atom_text(const Atom& atom, std::uint32_t index) {
  const auto operand = [](Sym size) {
    return size.known() || is_symbol(size) ? size.text() : cat("(", size.text(), ")");
  };
  switch (atom.kind) {
    case Atom::Kind::symbol:
      return atom.name.empty() ? cat("?", index) : atom.name;
    case Atom::Kind::floor_div:
      return cat("(", operand(atom.a), "//", operand(atom.b), ")");
    case Atom::Kind::mod:
      return cat("(", operand(atom.a), "%", operand(atom.b), ")");
    case Atom::Kind::broadcast:
      return cat("broadcast(", atom.a.text(), ", ", atom.b.text(), ")");
    default:
      return cat(atom.kind == Atom::Kind::min ? "min(" : "max(", atom.a.text(), ", ", atom.b.text(), ")");
  }
}

std::int64_t length_of(Sym size) { return size.known() ? 0 : size.expr()->length; }

std::optional<Sym> substituted(Sym size, const Bindings& bindings, bool keep_unbound) {
  if (size.known()) return size;
  if (const auto bound = bindings.find(size.expr()->id); bound != bindings.end()) return bound->second;
  if (const Atom* atom = as_atom(size)) {
    if (atom->kind == Atom::Kind::symbol) return keep_unbound ? std::optional(size) : std::nullopt;
    const auto a = substituted(atom->a, bindings, keep_unbound);
    const auto b = substituted(atom->b, bindings, keep_unbound);
    return a && b ? std::optional(apply(atom->kind, *a, *b)) : std::nullopt;
  }
  Sym sum = 0;
  for (const auto& [monomial, coefficient] : size.expr()->terms) {
    Sym term = coefficient;
    for (const std::uint32_t index : monomial) {
      const auto factor = substituted(size.expr()->pool->of_atom(index), bindings, keep_unbound);
      if (!factor) return std::nullopt;
      term = term * *factor;
    }
    sum = sum + term;
  }
  return sum;
}

void collect_symbols(Sym size, std::vector<Sym>& found, std::vector<std::uint32_t>& seen) {
  if (size.known()) return;
  Symbols& pool = *size.expr()->pool;
  for (const auto& [monomial, coefficient] : size.expr()->terms) {
    for (const std::uint32_t index : monomial) {
      if (std::ranges::find(seen, index) != seen.end()) continue;
      seen.push_back(index);
      const Atom& atom = pool.atom(index);
      if (atom.kind == Atom::Kind::symbol) found.push_back(pool.of_atom(index));
      collect_symbols(atom.a, found, seen);
      collect_symbols(atom.b, found, seen);
    }
  }
}

}  // namespace

std::int64_t Sym::lowest() const { return known() ? value_ : expr_->lowest; }
std::int64_t Sym::highest() const { return known() ? value_ : expr_->highest; }

std::string Sym::text() const {
  if (known()) return cat(value_);
  std::string out;
  const auto add_term = [&](const Monomial& monomial, std::int64_t coefficient) {
    if (!out.empty()) out += coefficient < 0 ? " - " : " + ";
    if (out.empty() && coefficient < 0) out += "-";
    std::vector<std::string> factors;
    const std::string magnitude = cat(coefficient).substr(coefficient < 0 ? 1 : 0);
    if (magnitude != "1" || monomial.empty()) factors.push_back(magnitude);
    for (const std::uint32_t index : monomial) factors.push_back(atom_text(expr_->pool->atom(index), index));
    out += join(factors, "*");
  };
  for (const auto& [monomial, coefficient] : expr_->terms) {
    if (!monomial.empty()) add_term(monomial, coefficient);
  }
  if (const auto constant = expr_->terms.find({}); constant != expr_->terms.end()) add_term({}, constant->second);
  return out;
}

Sym operator+(Sym a, Sym b) {
  if (a.known() && b.known()) return checked_add(a.value(), b.value());
  if (a == 0 || b == 0) return a == 0 ? b : a;
  Terms sum = terms_of(a);
  accumulate_product(sum, terms_of(b), {}, 1);
  return pool_of(a, b).intern(std::move(sum));
}

Sym operator-(Sym a, Sym b) { return a + b * -1; }

Sym operator*(Sym a, Sym b) {
  if (a.known() && b.known()) return checked_mul(a.value(), b.value());
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Terms result;
  const Terms left = terms_of(a);
  for (const auto& [monomial, coefficient] : terms_of(b)) accumulate_product(result, left, monomial, coefficient);
  return pool_of(a, b).intern(std::move(result));
}

Sym floor_div(Sym a, Sym b) {
  if (b == 0) throw Decline("a size is divided by zero");
  if (a.known() && b.known()) return floored_quotient(a.value(), b.value());
  if (b.known() && b.value() < 0) return floor_div(a * -1, b * -1);
  if (b.known()) {
    const auto [whole, rest] = separate(a, b.value());
    return whole + divide_rest(rest, b.value());
  }
  if (auto quotient = exact_quotient(terms_of(a), terms_of(b))) return pool_of(a, b).intern(std::move(*quotient));
  const bool natural = a.lowest() >= 0 && b.lowest() >= 0;
  return pool_of(a, b).operation(
      {Atom::Kind::floor_div, a, b, {}, natural ? 0 : -unbounded, natural ? a.highest() : unbounded});
}

Sym mod(Sym a, Sym b) {
  if (b == 0) throw Decline("a size is divided by zero");
  if (a.known() && b.known()) return floored_rest(a.value(), b.value());
  Symbols& pool = pool_of(a, b);
  if (exact_quotient(terms_of(a), terms_of(b))) return 0;
  if (b.known() && b.value() > 0) a = separate(a, b.value()).second;
  if (a.lowest() >= 0 && a.highest() < b.lowest()) return a;
  const std::int64_t highest = b.highest() == unbounded ? unbounded : std::max<std::int64_t>(b.highest(), 1) - 1;
  return pool.operation({Atom::Kind::mod, a, b, {}, std::min<std::int64_t>(b.lowest(), 0), highest});
}

Sym min(Sym a, Sym b) { return extreme(Atom::Kind::min, a, b); }
Sym max(Sym a, Sym b) { return extreme(Atom::Kind::max, a, b); }

Sym broadcast(Sym a, Sym b) {
  if (a == b || b == 1) return a;
  if (a == 1 || b.known()) return a.known() && a != 1 ? a : b;
  if (a.known() || a.lowest() > 1) return a;
  if (b.lowest() > 1) return b;
  // Each operand stands once and in one order, however often and in whatever order they meet.
  Dims all;
  add_broadcast_operands(a, all);
  add_broadcast_operands(b, all);
  std::ranges::sort(all, {}, [](Sym size) { return size.expr()->id; });
  Dims operands = all;
  std::erase_if(operands, [&](Sym other) {
    return std::ranges::any_of(all, [&](Sym size) { return is_one_with(size, other); });
  });
  Sym result = operands.front();
  for (const Sym next : operands) {
    if (next == result) continue;
    result = pool_of(a, b).operation({Atom::Kind::broadcast,
                                      result,
                                      next,
                                      {},
                                      std::min(result.lowest(), next.lowest()),
                                      std::max(result.highest(), next.highest())});
  }
  return result;
}

Sym product(const Dims& dims) { return std::accumulate(dims.begin(), dims.end(), Sym(1), std::multiplies<>()); }

std::optional<std::vector<std::int64_t>> static_sizes(const Dims& dims) {
  std::vector<std::int64_t> numbers;
  numbers.reserve(dims.size());
  for (const Sym dim : dims) {
    if (!dim.known()) return std::nullopt;
    numbers.push_back(dim.value());
  }
  return numbers;
}

Sym Symbols::symbol(std::string name, std::int64_t lowest, std::int64_t highest) {
  atoms_.push_back({Atom::Kind::symbol, 0, 0, std::move(name), std::max(lowest, -unbounded), highest});
  return of_atom(static_cast<std::uint32_t>(atoms_.size() - 1));
}

Sym Symbols::unknown() {
  const Sym size = symbol({});
  atoms_.back().not_inferred = true;
  return size;
}

Sym Symbols::shortened(Sym size) {
  if (length_of(size) <= longest_formula) return size;
  const auto [found, is_new] = shortened_.try_emplace(size.expr());
  if (is_new) found->second = symbol({}, std::max<std::int64_t>(size.lowest(), 0), size.highest());
  return found->second;
}

const Expr* Symbols::find(std::int64_t id) const {
  return id >= 0 && static_cast<std::size_t>(id) < exprs_.size() ? &exprs_[static_cast<std::size_t>(id)] : nullptr;
}

Sym Symbols::intern(Terms terms) {
  if (terms.empty()) return 0;
  if (terms.size() == 1 && terms.begin()->first.empty()) return terms.begin()->second;
  if (const auto found = by_terms_.find(terms); found != by_terms_.end()) return Sym(found->second);
  Interval bounds{0, 0};
  std::int64_t length = 0;
  for (const auto& [monomial, coefficient] : terms) {
    Interval term{coefficient, coefficient};
    for (const std::uint32_t index : monomial) {
      const Atom& atom = atoms_[index];
      term = term * Interval{atom.lowest, atom.highest};
      length += 1 + length_of(atom.a) + length_of(atom.b);
    }
    bounds = bounds + term;
  }
  exprs_.push_back({this, static_cast<std::uint32_t>(exprs_.size()), terms, bounds.low, bounds.high, length});
  by_terms_.emplace(std::move(terms), &exprs_.back());
  return Sym(&exprs_.back());
}

Sym Symbols::operation(Atom atom) {
  if (atom.lowest == atom.highest && !Interval::infinite(atom.lowest)) return atom.lowest;
  std::vector<std::int64_t> key{static_cast<std::int64_t>(atom.kind)};
  for (const Sym operand : {atom.a, atom.b}) {
    key.insert(key.end(), {operand.known() ? 0 : 1, operand.known() ? operand.value() : operand.expr()->id});
  }
  if (const auto found = operations_.find(key); found != operations_.end()) return of_atom(found->second);
  if (length_of(atom.a) + length_of(atom.b) > most_operations) {
    throw Decline(cat("a size takes more than ", most_operations, " operations to compute"));
  }
  const auto index = static_cast<std::uint32_t>(atoms_.size());
  atoms_.push_back(std::move(atom));
  operations_.emplace(std::move(key), index);
  return of_atom(index);
}

const Atom* as_atom(Sym size) {
  if (size.known() || size.expr()->terms.size() != 1) return nullptr;
  const auto& [monomial, coefficient] = *size.expr()->terms.begin();
  return monomial.size() == 1 && coefficient == 1 ? &size.expr()->pool->atom(monomial.front()) : nullptr;
}

bool is_symbol(Sym size) {
  const Atom* atom = as_atom(size);
  return atom != nullptr && atom->kind == Atom::Kind::symbol;
}

Sym apply(Atom::Kind kind, Sym a, Sym b) {
  if (kind == Atom::Kind::broadcast) return broadcast(a, b);
  if (kind == Atom::Kind::floor_div) return floor_div(a, b);
  return kind == Atom::Kind::mod ? mod(a, b) : extreme(kind, a, b);
}

std::vector<Sym> symbols_in(Sym size) {
  std::vector<Sym> found;
  std::vector<std::uint32_t> seen;
  collect_symbols(size, found, seen);
  return found;
}

std::optional<Sym> substitute(Sym size, const Bindings& bindings) { return substituted(size, bindings, false); }

Sym replace(Sym size, const Bindings& bindings) { return substituted(size, bindings, true).value_or(size); }

void solve(Sym expression, Sym size, Bindings& bindings) {
  for (const auto& [monomial, factor] : expression.expr()->terms) {
    if (monomial.size() != 1) continue;
    const Sym root = expression.expr()->pool->of_atom(monomial.front());
    const std::optional<Sym> rest = substitute(expression - root * factor, bindings);
    if (is_symbol(root) && rest && bindings.emplace(root.expr()->id, floor_div(size - *rest, factor)).second) break;
  }
  bindings[expression.expr()->id] = size;
}

std::optional<std::int64_t> value_of(Atom::Kind kind, std::int64_t a, std::int64_t b) {
  const bool divides = kind == Atom::Kind::floor_div || kind == Atom::Kind::mod;
  if (divides && (b == 0 || a < -unbounded)) return std::nullopt;
  if (kind == Atom::Kind::broadcast && a != b && a != 1 && b != 1) return std::nullopt;
  return apply(kind, a, b).value();
}

}  // namespace opweave::impl
