#include "stages/assumptions.hpp"

#include <algorithm>
#include <charconv>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

/// Truth values are sizes too: 0, 1, or a new symbol between them. What it cannot read throws Decline.
class Evaluator {
 public:
  Evaluator(std::string_view text, const Program& program) : rest_(text), program_(program) {}

  Sym run() {
    const Sym truth = disjunction();
    if (!trim(rest_).empty()) give_up();
    return truth;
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
  void expect(std::string_view token) {
    if (!take(token)) give_up();
  }

  Sym is_positive(Sym size) {
    if (size.lowest() > 0 || size.highest() <= 0) return size.lowest() > 0 ? 1 : 0;
    return program_.symbols->symbol({}, 0, 1);
  }
  Sym is_nonzero(Sym size) { return max(is_positive(size), is_positive(size * -1)); }

  Sym disjunction() {
    if (++depth_ > deepest) give_up();
    Sym value = conjunction();
    while (take("or ")) value = max(is_nonzero(value), is_nonzero(conjunction()));
    --depth_;
    return value;
  }

  Sym conjunction() {
    Sym value = comparison();
    while (take("and ")) value = min(is_nonzero(value), is_nonzero(comparison()));
    return value;
  }

  Sym comparison() {
    if (take("not ")) return 1 - is_nonzero(atom());
    const Sym left = sum();
    if (take("==")) return 1 - is_nonzero(left - sum());
    if (take("!=")) return is_nonzero(left - sum());
    if (take("<=")) return 1 - is_positive(left - sum());
    if (take(">=")) return 1 - is_positive(sum() - left);
    if (take("<")) return is_positive(sum() - left);
    return take(">") ? is_positive(left - sum()) : left;
  }

  Sym sum() {
    for (Sym value = term();;) {
      const bool adds = take("+");
      if (!adds && !take("-")) return value;
      value = value + term() * (adds ? 1 : -1);
    }
  }

  Sym term() {
    for (Sym value = atom();;) {
      if (take("*")) {
        value = value * atom();
      } else if (take("//")) {
        value = floor_div(value, atom());
      } else if (take("%")) {
        value = mod(value, atom());
      } else {
        return value;
      }
    }
  }

  Sym atom() {
    const bool least = take("min(");
    if (least || take("max(") || take("(")) {
      Sym value = disjunction();
      while (take(",")) value = least ? min(value, disjunction()) : max(value, disjunction());
      expect(")");
      return value;
    }
    for (const ProgramInput& input : program_.inputs) {
      if (!rest_.starts_with(input.name) || !take(cat(input.name, ".shape["))) continue;
      const RecordedDims shape = program_.values[input.value].type.shape.value_or(RecordedDims{});
      const auto axis = static_cast<std::size_t>(number());
      expect("]");
      if (axis >= shape.size() || !shape[axis]) give_up();
      return *shape[axis];
    }
    return number();
  }

  std::int64_t number() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (error != std::errc()) give_up();
    rest_ = {end, rest_.end()};
    return value;
  }

  std::string_view rest_;
  const Program& program_;
  int depth_ = 0;
};

}  // namespace

std::optional<bool> holds(std::string_view assumption, const Program& program) {
  try {
    const Sym truth = Evaluator(assumption, program).run();
    return truth.known() ? std::optional(truth != 0) : std::nullopt;
  } catch (const Decline&) {
    return std::nullopt;
  }
}

}  // namespace opweave::core
