// The conditions that a model depends on: each is checked when the model runs, and told once.
#pragma once

#include "core/dispatch/lowered.hpp"
#include "core/dispatch/results.hpp"

namespace opweave::impl {

/// A rule's tuple such as ("<=", a, b). Throws PluginError if it is something else.
Formula comparison_in(const Datum& tuple, const Symbols& symbols);

class Conditions {
 public:
  Conditions(Builder& builder, const Program& program, const RecordedSizes& sizes)
      : builder_(builder), program_(program), sizes_(sizes) {}

  /// Until this is called, a condition is only noted.
  void emit_checks() { emits_ = true; }

  /// For a rule of `node`: see `require` in abi.h. Throws Decline if the target cannot check it.
  void require(const Datum& condition, std::string_view text, const SourceNode& node);
  /// For one of the whole program. Throws ExportError if the target cannot check it.
  void require(const Condition& condition);
  /// The same for an input's size, whose axis still has a symbol of its own. Returns the tensor for later nodes to
  /// read.
  Value* require(const EqualSize& equal, Value* tensor);

  /// Adds the model's conditions to the problems and the metadata.
  void tell(Lowered& lowered) const;

 private:
  void add(Condition condition, Value* holds);

  Builder& builder_;
  const Program& program_;
  const RecordedSizes& sizes_;
  bool emits_ = false;
};

}  // namespace opweave::impl
