// Where a program reads a size that may not be the one that its source code read.
//
// The capture keeps one value for each distinct formula. After `y = x[:, :512]` on an example of length 128, it takes
// y's length for x's, and so saves `y.size(1)` as `x.size(1)`. The graph is then right only where the two are equal.
#pragma once

#include "exporter/passes/lower/lower.hpp"

namespace opweave::impl {

/// The graph uses a size that was recorded as `recorded`, after a tensor whose true size there is `actual`.
struct AmbiguousRead {
  Sym recorded;
  Sym actual;
  /// The operator that made the tensor was itself given a size, as in `table[:n]`.
  bool asked_for;
  Location location;  ///< of the use
  std::string_view reason;
};

/// Numbers in the graph that may have been a size in the source code. After `y = x[:, :3]` on an example of length 8,
/// the capture saves `y.size(1)` as 3.
std::vector<AmbiguousRead> literal_sizes(const Program& program, const Registry& registry, const Lowered& trial);

class SizeReads {
 public:
  /// `trial` is the lowering of `program`, with its shapes.
  SizeReads(const Program& program, const Registry& registry, const Lowered& trial);

  [[nodiscard]] bool reads(Sym size) const { return uses_.contains(size.expr()); }
  /// In the program's order. `merged` gives each input's size as the capture assumed it.
  [[nodiscard]] std::vector<AmbiguousRead> ambiguous(const Bindings& merged) const;
  /// An operator such as broadcast_tensors returns an input that already has the result's shape. The capture then
  /// saves each later use of that input as one of the result.
  [[nodiscard]] std::vector<AmbiguousRead> rebound_inputs(const Bindings& merged) const;
  /// Whether one operator takes tensors with these two symbols, and gives a result that lacks one of them.
  [[nodiscard]] bool meet(Sym a, Sym b) const;

 private:
  struct Use {
    const SourceNode* node;  ///< null for an output of the program
    bool as_number;
    bool direct;  ///< not through arithmetic on sizes
  };

  void walk(const Block& block);
  void use(const Datum& datum, const std::vector<Use>& uses);
  [[nodiscard]] Dims shape_of(const Datum& value) const;
  [[nodiscard]] bool is_harmless(const Use& use, Sym recorded, Sym actual) const;

  const Program& program_;
  const Registry& registry_;
  const Lowered& trial_;
  std::vector<bool> live_;
  std::vector<const SourceNode*> nodes_;  ///< the live ones with a tensor for a result, last first
  std::vector<std::vector<Use>> uses_by_value_;
  std::vector<std::set<const SourceNode*>> users_;
  std::map<const Expr*, std::vector<Use>> uses_;
};

}  // namespace opweave::impl
