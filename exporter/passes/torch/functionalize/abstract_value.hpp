// What the values that meet after a branch, or at the start of a loop's body, have in common.
#pragma once

#include "exporter/passes/torch/functionalize/aliases.hpp"

namespace opweave::impl {

/// What is true of both, or a type of no kind. A sequence without a dtype is an empty list.
RecordedType common_type(RecordedType a, const RecordedType& b);

/// A fixed value, a variable of some type, or a container of these. Only the variables pass through the ONNX node.
/// An empty tuple is a value that is never read, and fits any of them.
class AbstractValue {
 public:
  /// `value` is one of the functional program.
  AbstractValue(Program& program, const Datum& value);

  /// Makes room for another value. False if there was some already.
  bool widen(const Datum& value);
  /// A value that fits this, whose variables are new source values. They are appended to `variables`.
  Datum instance(std::vector<Datum>& variables) const;
  /// Appends what `value` has in the places of the variables. A list for a sequence stays one if `as_lists`.
  void spread(const Datum& value, Aliases& aliases, std::vector<Datum>& parts, bool as_lists = false) const;

 private:
  [[nodiscard]] RecordedType type() const;
  bool loosen();

  Program* program_;
  Datum fixed_;
  std::optional<RecordedType> variable_;  ///< of no kind if the values have nothing in common
  std::vector<AbstractValue> items_;
};

}  // namespace opweave::impl
