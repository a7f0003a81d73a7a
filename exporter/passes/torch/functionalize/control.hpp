// Branches and loops: folded where their conditions are known, and otherwise made to hand out what they write.
#pragma once

#include "exporter/passes/torch/functionalize/aliases.hpp"

namespace opweave::impl {

/// The program raises an exception whenever it gets to the current node.
struct Raised {
  SourceNode node;
};

/// Bounds what writing out loops and computing lists may cost, since a few lines can ask for any amount of both.
class Budget {
 public:
  static constexpr std::size_t most_nodes = 250'000;
  static constexpr std::size_t most_items = 32'000'000;

  /// These throw ExportError beyond the limit.
  void spend_nodes(std::size_t count);
  void spend_items(std::size_t count);

 private:
  std::size_t nodes_ = 0;
  std::size_t items_ = 0;
};

class Control {
 public:
  using Visit = std::function<void(const SourceNode&)>;

  /// `visit` functionalizes a node of a block, and adds to `problems`.
  Control(Program& program, Aliases& aliases, std::vector<Problem>& problems, Budget& budget, Visit visit)
      : program_(program), aliases_(aliases), problems_(problems), budget_(budget), visit_(std::move(visit)) {}

  /// For the arguments (condition, block, other block).
  void branch(const SourceNode& node);
  /// For the arguments (count, condition, body, carried values...).
  void loop(const SourceNode& node);

 private:
  struct Outcome;
  struct Arm;
  struct Slot;

  std::vector<Datum> run(const Datum& block, Data operands);
  void name_results(const SourceNode& node, Data names);
  Outcome outcome_of(const Datum& name);
  void explore(const Datum& block, Arm& arm, Data operands);
  void rule_out(const Datum& condition, bool value, const Raised& raised);
  void merge(const SourceNode& node, std::array<Arm, 2>& arms);
  bool unroll(const SourceNode& node);
  void iteration(const Datum& body, const std::vector<Slot>& slots, Arm& arm);
  bool widen(std::vector<Slot>& slots, const Arm& arm);
  Datum store(Block block);

  Program& program_;
  Aliases& aliases_;
  std::vector<Problem>& problems_;
  Budget& budget_;
  Visit visit_;
};

}  // namespace opweave::impl
