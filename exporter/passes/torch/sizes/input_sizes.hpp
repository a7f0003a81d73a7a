// The dynamic sizes of a program's inputs, and what the model may take for granted about them.
#pragma once

#include <set>

#include "ir/torch/program.hpp"

namespace opweave::impl {

class Registry;
class Target;

/// A dynamic size of a tensor, or the value of an integer input.
struct InputSize {
  std::size_t input;
  std::size_t axis;
  Sym recorded;  ///< in the file's symbols, which merge the sizes that the capture took for equal
  Sym own;       ///< a symbol of its own, named as in "x.shape[0]"
  Sym assumed;   ///< `recorded` in those own symbols; `own` itself for the first size of each of the file's symbols
  std::int64_t example = 0;
  /// With a smaller size an operator of the program raises an error.
  std::int64_t lowest = 0;
  /// Sizes have one group if the model cannot run unless they are equal.
  std::size_t group = 0;
  /// Set if the graph depends on `own == assumed`, or its operators force that.
  std::optional<Condition> tie;
};

struct SizeAnalysis {
  std::vector<InputSize> sizes;
  Bindings recorded_to_own;
  /// The rest is in the sizes' own symbols. These the model must check:
  std::vector<Condition> conditions;
  /// Outside these an operator fails by itself:
  std::vector<Condition> preconditions;
  std::vector<Formula> comparisons;
  /// Assertions that `conditions` replaces, by SourceNode::number.
  std::set<std::size_t> assertions;
  /// Statements of a reader that are no expression of sizes.
  std::vector<std::string> unreadable;
};

/// Gives each dynamic size of an input its own symbol. Only `sizes` and `recorded_to_own` are filled in.
SizeAnalysis separate_sizes(const Program& program);

/// The size in `program` that `size` describes.
std::optional<Sym>& size_in(Program& program, const InputSize& size);

/// States every recorded size in the symbols that `program.bindings` gives.
void apply_bindings(Program& program);

/// Decides which of the program's assumptions the graph depends on, from a trial lowering for `target`.
/// `kept` has the numbers of the nodes that the export keeps.
SizeAnalysis analyze_sizes(const Program& program, const Registry& registry, const Target& target,
                           const std::set<std::size_t>& kept);

}  // namespace opweave::impl
