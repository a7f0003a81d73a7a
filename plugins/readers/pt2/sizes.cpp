#include "sizes.hpp"

#include <charconv>
#include <cmath>
#include <numeric>

#include "plugins/common/zip/limits.hpp"

namespace opweave::pt2 {

using namespace common;
namespace {

constexpr std::size_t longest_expression = 16 << 10;
constexpr std::int64_t highest_power = 8;
constexpr double most_leaves = 100'000;

[[noreturn]] void give_up() { decline("an expression that is no size"); }

SymInt power(SymInt base, SymInt exponent) {
  if (*exponent < 0 || *exponent > highest_power) give_up();
  return product(Sizes(static_cast<std::size_t>(*exponent), base));
}

SymInt call(std::string_view function, const Sizes& operands) {
  const auto fold = [&](auto combine) {
    SymInt result = operands.front();
    for (std::size_t i = 1; i < operands.size(); ++i) result = combine(result, operands[i]);
    return result;
  };
  if (function == "Add") return fold(std::plus());
  if (function == "Mul") return fold(std::multiplies());
  if (function == "Min") return fold([](SymInt a, SymInt b) { return min(a, b); });
  if (function == "Max") return fold([](SymInt a, SymInt b) { return max(a, b); });
  if (operands.size() == 1 && function == "Identity") return operands[0];
  if (operands.size() == 2) {
    if (function == "FloorDiv" || function == "CleanDiv") return operands[0] / operands[1];
    if (function == "CeilDiv") return ceil_div(operands[0], operands[1]);
    if (function == "Mod" || function == "PythonMod") return operands[0] % operands[1];
    if (function == "Pow" || function == "PowByNatural") return power(operands[0], operands[1]);
  }
  if (operands.size() == 3 && function == "ModularIndexing") return operands[0] / operands[1] % operands[2];
  give_up();
}

/// A bound on how many numbers and symbols a call has once it is multiplied out. Nesting makes that grow exponentially.
double leaves_of(std::string_view function, const Sizes& operands, const std::vector<double>& leaves) {
  const bool is_power = function.starts_with("Pow") && operands.size() == 2 && operands[1].known();
  if (is_power) return std::pow(leaves[0], *operands[1]) * static_cast<double>(*operands[1]);
  if (function != "Mul")
    return std::accumulate(leaves.begin(), leaves.end(), function == "CeilDiv" ? leaves.back() : 0);
  return std::accumulate(leaves.begin(), leaves.end(), static_cast<double>(leaves.size()), std::multiplies());
}

/// Declines what it cannot represent.
class Parser {
 public:
  Parser(std::string_view text, const SymbolNamed& symbol) : rest_(text), symbol_(symbol) {}

  SymInt whole() {
    const SymInt result = expression(0).value;
    if (!rest_.empty()) give_up();
    return result;
  }

 private:
  struct Parsed {
    SymInt value;
    double leaves = 1;
  };

  Parsed expression(int depth) {
    if (depth > most_nesting) give_up();
    const std::string_view function = until('(');
    if (function == "Integer") return {integer(until(')'))};
    if (function == "Symbol") return {symbol()};
    Sizes operands;
    std::vector<double> leaves;
    while (operands.empty() || accept(',')) {
      const Parsed operand = expression(depth + 1);
      operands.push_back(operand.value);
      leaves.push_back(operand.leaves);
    }
    const double total = std::max(leaves_of(function, operands, leaves), 1.0);
    if (!accept(')') || total > most_leaves) give_up();
    return {call(function, operands), total};
  }

  SymInt symbol() {
    if (!accept('\'')) give_up();
    const std::string_view name = until('\'');
    if (until(')').find("integer=True") == std::string_view::npos) give_up();
    return symbol_(name);
  }

  static SymInt integer(std::string_view digits) {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size()) give_up();
    return value;
  }

  /// The text before `end`, which is consumed too.
  std::string_view until(char end) {
    const std::size_t length = rest_.find(end);
    if (length == std::string_view::npos) give_up();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool accept(char wanted) {
    if (!rest_.starts_with(wanted)) return false;
    rest_.remove_prefix(std::min(rest_.find_first_not_of(' ', 1), rest_.size()));
    return true;
  }

  std::string_view rest_;
  const SymbolNamed& symbol_;
};

}  // namespace

std::optional<SymInt> parse_size(std::string_view expression, const SymbolNamed& symbol) {
  if (expression.size() > longest_expression) return std::nullopt;
  try {
    return Parser(expression, symbol).whole();
  } catch (const Declined&) {
    return std::nullopt;
  }
}

SizeTable::SizeTable(Reader& reader, const Json& program, std::map<std::string, std::string, std::less<>> names)
    : reader_(reader), names_(std::move(names)) {
  for (const auto& [name, range] : program.members_of("range_constraints")) ranges_.emplace(name, range);
}

/// An input's size may be a formula such as 2*n + 1, whose symbol stands nowhere alone.
void SizeTable::note_example(const Json& size, SymInt parsed, const Sizes& symbols) {
  const std::optional<Json> hint = size.find("hint");
  const std::optional<Json> example = hint ? hint->find("as_int") : std::nullopt;
  if (!example || symbols.size() != 1) return;
  const SymInt symbol = symbols.front();
  if (std::ranges::any_of(with_example_, [&](SymInt other) { return other.same_as(symbol); })) return;
  const auto at = [&](std::int64_t value) {
    return parse_size(size["expr_str"].text(), [&](std::string_view) { return SymInt(value); }).value_or(0);
  };
  const SymInt offset = at(0);
  const SymInt factor = at(1) - offset;
  if (factor.is(0) || !parsed.same_as(symbol * factor + offset)) return;
  reader_.example(symbol, (example->integer() - offset) / factor);
  with_example_.push_back(symbol);
}

std::optional<SymInt> SizeTable::size(const Json& json) {
  const auto [tag, content] = json.choice();
  if (tag == "as_int") return content.integer();
  if (tag != "as_expr") return std::nullopt;
  const auto [entry, is_new] = parsed_.try_emplace(content["expr_str"].text());
  if (!is_new) return entry->second;
  Sizes symbols;
  entry->second = parse_size(entry->first, [&](std::string_view name) { return symbols.emplace_back(symbol(name)); });
  if (entry->second) note_example(content, *entry->second, symbols);
  return entry->second;
}

SymInt SizeTable::symbol(std::string_view name) {
  if (const auto found = symbols_.find(name); found != symbols_.end()) return found->second;
  constexpr std::int64_t unbounded = std::numeric_limits<std::int64_t>::max();
  const auto range = ranges_.find(name);
  // A product of sizes may have a bound beyond 64 bits.
  const auto bound = [&](std::string_view key, std::int64_t none) {
    const std::optional<Json> number = range != ranges_.end() ? range->second.find(key) : std::nullopt;
    return number && std::abs(number->real()) < 0x1p62 ? number->integer() : none;
  };
  const std::int64_t lowest = bound("min_val", -unbounded);
  const std::int64_t highest = bound("max_val", unbounded);
  if (lowest > highest) damaged("the size " + in_quotes(name) + " has an empty range");
  const auto renamed = names_.find(name);
  std::string shown = renamed != names_.end() ? renamed->second : std::string(name);
  if (!taken_names_.insert(shown).second) shown.append("_").append(name);
  return symbols_[name] = reader_.symbol(shown, lowest, highest);
}

}  // namespace opweave::pt2
