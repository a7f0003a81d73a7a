#include "exporter/passes/torch/sizes/operator_guards.hpp"

#include <algorithm>
#include <limits>

#include "support/errors.hpp"

namespace opweave::impl {
namespace {

using Op = Formula::Op;

/// Empty unless all are recorded.
Dims complete(const std::optional<RecordedDims>& recorded) {
  Dims dims;
  for (const std::optional<Sym>& dim : recorded.value_or(RecordedDims{})) {
    if (!dim) return {};
    dims.push_back(*dim);
  }
  return dims;
}

std::vector<std::int64_t> key_of(std::int64_t kind, const Dims& first, const Dims& second) {
  std::vector<std::int64_t> key{kind, std::ssize(first)};
  for (const Dims* dims : {&first, &second}) {
    for (const Sym dim : *dims)
      key.insert(key.end(), {dim.known() ? 0 : 1, dim.known() ? dim.value() : dim.expr()->id});
  }
  return key;
}

Dims without_ones(Dims dims) {
  std::erase(dims, 1);
  return dims;
}

}  // namespace

OperatorGuards::OperatorGuards(const Program& program, const Lowered& trial) {
  for (const SizeFact& fact : trial.facts) {
    if (fact.kind != SizeFact::Kind::asserted && fact.kind != SizeFact::Kind::defined) add_fact(fact.formula);
  }
  // The file has no formula of ours for a size such as int(0.3 * n), but the trial has a symbol.
  const auto shape_of = [&](const Datum& value) {
    if (value.kind != OPW_SOURCE) return Dims{};
    const Dims recorded = complete(program.values[id_of(value)].type.shape);
    return recorded.empty() ? trial.shapes[id_of(value)].value_or(Dims{}) : recorded;
  };
  const auto strides_of = [&](const Datum& value) {
    const Dims shape = shape_of(value);
    Dims strides = shape.empty() ? Dims{} : complete(program.values[id_of(value)].type.strides);
    if (strides.size() == shape.size()) return strides;
    strides.clear();
    for (auto end = shape.begin(); end != shape.end(); ++end) strides.push_back(product({end + 1, shape.end()}));
    return strides;
  };
  try {
    for (SourceId id = 0; id < program.values.size(); ++id)
      add_layout(shape_of(source_datum(id)), strides_of(source_datum(id)));
    for (const Block& block : program.blocks) {
      for (const SourceNode& node : block.nodes) {
        if (node.arguments.empty() || node.results.empty()) continue;
        const Datum& from = node.arguments.front().value;
        const Datum& to = node.results.front();
        add_reshape(shape_of(from), shape_of(to),
                    std::ranges::is_permutation(without_ones(strides_of(from)), without_ones(strides_of(to))));
      }
    }
  } catch (const Decline&) {  // sizes beyond 64 bits: the guards that are left unexplained are checked
    return;
  }
}

std::optional<bool> OperatorGuards::Comparison::at(const Point& point) const {
  const auto a = point.value(left);
  const auto b = point.value(right);
  if (!a || !b) return std::nullopt;
  if (of_remainder) return *b > 0 ? std::optional(*a % *b == 0) : std::nullopt;
  if (op == Op::less || op == Op::less_or_equal) return *a < *b || (op == Op::less_or_equal && *a == *b);
  return *a == *b;
}

/// PyTorch leaves a number where the shape function put it, or moves it across to compare with 0, 1 or 2.
bool OperatorGuards::Comparison::may_be_written(const GuardSyntax& form) const {
  if (!form.limit || of_remainder || (!left.known() && !right.known())) return true;
  const std::int64_t own = (left.known() ? left : right).value();
  return own == *form.limit || own == -*form.limit || (*form.limit >= 0 && *form.limit <= 2 && !form.is_bare);
}

void OperatorGuards::add(const Comparison& comparison) {
  if (comparison.left == comparison.right || (comparison.left.known() && comparison.right.known())) return;
  const std::int64_t kind = comparison.of_remainder ? 0 : static_cast<std::int64_t>(comparison.op);
  if (seen_.insert(key_of(kind, {comparison.left}, {comparison.right})).second) comparisons_.push_back(comparison);
}

void OperatorGuards::add_orders(Sym a, Sym b) {
  for (const Op op : {Op::equal, Op::less, Op::less_or_equal}) add({a, op, b});
}

void OperatorGuards::add_fact(const Formula& formula) {
  if (formula.compares_sizes()) add({formula.operands[0].size, formula.op, formula.operands[1].size});
  if (formula.is_comparison()) return;
  for (const Formula& part : formula.operands) add_fact(part);
}

/// For each tensor PyTorch asks whether it is empty, which axes broadcast, and how its elements lie in memory.
void OperatorGuards::add_layout(const Dims& shape, const Dims& strides) {
  if (static_sizes(shape) && static_sizes(strides)) return;
  if (!seen_.insert(key_of(-1, shape, strides)).second) return;
  Dims counts = shape;
  for (auto end = shape.begin(); end != shape.end(); ++end) {
    counts.insert(counts.end(), {product({shape.begin(), end + 1}), product({end, shape.end()})});
  }
  for (const Sym count : counts) {
    add_orders(count, 0);
    add_orders(count, 1);
  }
  add_orders(product(shape), std::numeric_limits<std::int32_t>::max());
  for (std::size_t i = 0; i < strides.size(); ++i) {
    add({strides[i], Op::equal, product({shape.begin() + static_cast<std::ptrdiff_t>(i) + 1, shape.end()})});
    add_orders(strides[i], 1);
    for (std::size_t j = 0; j < strides.size(); ++j) {
      if (j == i) continue;
      add_orders(strides[i], strides[j]);
      add_orders(strides[i], strides[j] * shape[j]);
      // Of two strides, only the smaller is divided by the larger. A dynamic one is the larger but for a few sizes.
      if (!strides[j].known()) add({strides[i], Op::equal, strides[j], true});
    }
  }
}

/// A reshape looks for the places where axes of the old and of the new shape end together.
void OperatorGuards::add_reshape(const Dims& from, const Dims& to, bool same_strides) {
  const bool only_moves_axes = same_strides && std::ranges::is_permutation(without_ones(from), without_ones(to));
  if (static_sizes(from) || only_moves_axes || without_ones(from) == without_ones(to)) return;
  if (!seen_.insert(key_of(-2, from, to)).second) return;
  // With these numbers every usual division leaves no remainder.
  Point divisible;
  for (const Sym symbol : symbols_in(product(from) + product(to))) divisible.set(symbol, 5040);
  if (divisible.value(product(from)) != divisible.value(product(to))) return;
  for (auto old_end = from.begin(); old_end != from.end(); ++old_end) {
    for (auto new_end = to.begin(); new_end != to.end(); ++new_end) {
      const Sym a = product({from.begin(), old_end + 1});
      const Sym b = product({to.begin(), new_end + 1});
      add({a, Op::equal, b});
      add({a, Op::equal, b, true});
      add({b, Op::equal, a, true});
    }
  }
}

bool OperatorGuards::explain(const Formula& guard, const std::vector<Sample*>& samples, const GuardSyntax& form) const {
  std::vector<std::pair<const Point*, bool>> answers;
  for (const Sample* sample : samples) {
    if (const std::optional<bool> answer = sample->point.holds(guard)) answers.emplace_back(&sample->point, *answer);
  }
  const auto holds = std::ranges::find(answers, true, &std::pair<const Point*, bool>::second);
  const auto fails = std::ranges::find(answers, false, &std::pair<const Point*, bool>::second);
  if (holds == answers.end() || fails == answers.end()) return false;
  return std::ranges::any_of(comparisons_, [&](const Comparison& comparison) {
    if (!comparison.may_be_written(form)) return false;
    const std::optional<bool> where_it_holds = comparison.at(*holds->first);
    if (!where_it_holds || comparison.at(*fails->first) != !*where_it_holds) return false;
    return std::ranges::none_of(answers, [&](const auto& answer) {
      return comparison.at(*answer.first) == (answer.second != *where_it_holds);
    });
  });
}

}  // namespace opweave::impl
