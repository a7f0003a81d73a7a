#include "exporter/passes/torch/sizes/input_sizes.hpp"

#include <algorithm>

#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// For a file without examples: distinct sizes, each inside its range.
Point example_of(const Program& program) {
  Point point;
  std::int64_t next = 8;
  for (const Range& range : program.assumptions.ranges) {
    point.set(range.symbol, range.example.value_or(std::clamp(next, range.lowest, range.highest)));
    next += 4;
  }
  return point;
}

}  // namespace

std::optional<Sym>& size_in(Program& program, const InputSize& size) {
  RecordedType& type = program.values[program.inputs[size.input].value].type;
  return type.kind == OPW_SIZE ? type.value : type.shape.value().at(size.axis);
}

SizeAnalysis separate_sizes(const Program& program) {
  SizeAnalysis analysis;
  const Point example = example_of(program);
  std::set<const Expr*> seen;
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const ProgramInput& input = program.inputs[i];
    const RecordedType& type = program.values[input.value].type;
    const RecordedDims dims = type.kind == OPW_SIZE ? RecordedDims{type.value} : type.shape.value_or(RecordedDims{});
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      const Sym recorded = dims[axis].value_or(0);
      if (recorded.known() || (!seen.insert(recorded.expr()).second && input.shares_sizes)) continue;
      const Sym own =
          program.symbols->symbol(type.kind == OPW_SIZE ? input.name : cat(input.name, ".shape[", axis, ']'));
      analysis.sizes.push_back(
          {i, axis, recorded, own, own, example.value(recorded).value_or(2), 0, analysis.sizes.size()});
    }
  }
  // Plain symbols go before the expressions that follow from them.
  for (const bool plain : {true, false}) {
    for (InputSize& size : analysis.sizes) {
      if (is_symbol(size.recorded) != plain) continue;
      if (!substitute(size.recorded, analysis.recorded_to_own))
        solve(size.recorded, size.own, analysis.recorded_to_own);
      size.assumed = substitute(size.recorded, analysis.recorded_to_own).value_or(size.own);
    }
  }
  return analysis;
}

void apply_bindings(Program& program) {
  std::map<const Expr*, Sym> specialized;
  const auto apply = [&](std::optional<Sym>& size) {
    if (!size || size->known()) return;
    const auto [found, is_new] = specialized.try_emplace(size->expr());
    try {
      if (is_new) found->second = replace(*size, program.bindings);
      size = found->second;
    } catch (const Decline&) {  // as for a division by a size that is fixed at 0
      specialized.erase(found);
      size.reset();
    }
  };
  for (SourceValue& value : program.values) {
    if (value.type.shape) std::ranges::for_each(*value.type.shape, apply);
    if (value.type.strides) std::ranges::for_each(*value.type.strides, apply);
    apply(value.type.offset);
    apply(value.type.value);
  }
}

}  // namespace opweave::impl
