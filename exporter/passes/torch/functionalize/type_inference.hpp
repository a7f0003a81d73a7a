// Types for a program that records none, from a trial lowering: the rules know them, so no operator states them twice.
#pragma once

#include <set>

#include "core/dispatch/dispatcher.hpp"

namespace opweave::impl {

/// Lowers functional nodes one by one into a graph that is thrown away. Subgraphs are laid out flat in it.
class Inference {
 public:
  /// The weights in `state` may hold other elements at each call.
  Inference(Program& program, const Registry& registry, const Target& target, const std::set<SourceId>& state);

  /// Records the types of the node's results, and gives each item of a list among them a source value of its own.
  /// Returns what each result stands for: itself, a literal, or such a list. If no rule takes the node, they stay as
  /// they are, and lowering will say why.
  std::vector<Datum> run(SourceNode& node);

 private:
  std::optional<Datum> attempt(const SourceNode& node);
  Datum resolve(const Datum& leaf);
  Datum record(Datum& pattern, const Datum& result);
  RecordedType type_of(const Datum& result);

  Program& program_;
  Lowered lowered_;
  Dispatcher dispatcher_;
  std::unordered_map<SourceId, Datum> values_;
};

/// Whether no node's result has a recorded dtype, as in TorchScript.
bool needs_inference(const Program& program);

}  // namespace opweave::impl
