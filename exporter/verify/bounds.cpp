#include "exporter/verify/bounds.hpp"

#include <algorithm>
#include <set>

#include "support/errors.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t most_bounds = 1024;
/// Larger literals stand for "no end".
constexpr std::int64_t largest_literal = std::int64_t{1} << 30;
/// The parameters that count positions along an axis. An argument without a name may be any of them.
constexpr auto position_names = std::to_array<std::string_view>(
    {"", "start", "end", "length", "index", "k", "n", "size", "split_size", "chunks", "shifts", "diagonal", "offset"});

class Bounds {
 public:
  explicit Bounds(const Program& program) : program_(program) {}

  std::vector<Sym> run() && {
    for (const Condition& condition : program_.conditions) add_comparisons(condition.formula);
    for (const Formula& comparison : program_.comparisons) add_comparisons(comparison);
    for (const Block& block : program_.blocks) {
      for (const SourceNode& node : block.nodes) add_literals(node);
    }
    return std::move(bounds_);
  }

 private:
  void add(Sym size, Sym limit) {
    try {
      const Sym bound = size - limit;
      if (!bound.known() && bounds_.size() < most_bounds && seen_.insert(bound.expr()).second) bounds_.push_back(bound);
    } catch (const Decline&) {  // NOLINT(bugprone-empty-catch): no input reaches a bound that overflows
    }
  }

  void add_comparisons(const Formula& formula) {
    if (formula.compares_sizes()) add(formula.operands[0].size, formula.operands[1].size);
    for (const Formula& part : formula.operands) add_comparisons(part);
  }

  /// The value of an integer, or null.
  [[nodiscard]] std::optional<Sym> integer_in(const Datum& datum) const {
    if (datum.kind == OPW_INT && datum.as.i > -largest_literal && datum.as.i < largest_literal)
      return std::abs(datum.as.i);
    if (datum.kind == OPW_SIZE) return size_of(datum, *program_.symbols);
    return datum.kind == OPW_SOURCE ? program_.values[id_of(datum)].type.value : std::nullopt;
  }

  /// The sizes of a node's first argument, or only that of the axis which the node names.
  [[nodiscard]] Dims sizes_in(const SourceNode& node) const {
    const Datum& first = node.arguments.front().value;
    if (first.kind != OPW_SOURCE) return {};
    RecordedDims shape = program_.values[id_of(first)].type.shape.value_or(RecordedDims{});
    const auto dim = std::ranges::find(node.arguments, "dim", &Argument::name);
    if (dim != node.arguments.end() && dim->value.kind == OPW_INT && dim->value.as.i >= -std::ssize(shape) &&
        dim->value.as.i < std::ssize(shape)) {
      shape = {shape[static_cast<std::size_t>((dim->value.as.i + std::ssize(shape)) % std::ssize(shape))]};
    }
    Dims sizes;
    for (const std::optional<Sym>& size : shape) {
      if (size) sizes.push_back(*size);
    }
    return sizes;
  }

  /// A position meets the size of the axis that it counts along, and integers meet each other.
  void add_literals(const SourceNode& node) {
    if (node.arguments.empty()) return;
    const std::optional<Sym> first = integer_in(node.arguments.front().value);
    const Dims sizes = first ? Dims{*first} : sizes_in(node);
    for (const Argument& argument : std::span(node.arguments).subspan(1)) {
      const std::optional<Sym> position = integer_in(argument.value);
      if (!position || (!first && std::ranges::count(position_names, argument.name) == 0)) continue;
      for (const Sym size : sizes) add(size, *position);
    }
  }

  const Program& program_;
  std::vector<Sym> bounds_;
  std::set<const Expr*> seen_;
};

}  // namespace

std::vector<Sym> bounds_of(const Program& program) { return Bounds(program).run(); }

}  // namespace opweave::impl
