// Which rule runs: candidates in order, each rolled back if it declines.
#pragma once

#include "core/dispatch/conditions.hpp"
#include "ir/builder/builder.hpp"

namespace opweave::impl {

/// The rules that were tried for one call.
struct DispatchResult {
  const Entry* selected = nullptr;
  std::vector<Attempt> rejected;
  /// The ranking that `selected` is from.
  const Ranking* ranking = nullptr;
};

/// "Conv" or "com.acme::Conv", as packs name it.
std::string name_for_packs(const Node& node);

/// One item of a callback's result for each of a node's outputs. Throws PluginError if there are too few.
Data results_in(const Datum& result, std::size_t outputs);

class Dispatcher {
 public:
  /// What the walk over the program does for a rule.
  struct Walk {
    std::function<std::vector<Datum>(const Block& block, Data arguments)> lower_block;
    std::function<bool(SourceId value)> is_live;
    /// A source value's type as a rule may see it. Without this, it is the recorded one.
    std::function<RecordedType(SourceId value)> type_of;
    /// Only the walk over an ONNX graph has this: the nodes that read a value, with null for a graph's output.
    std::function<std::vector<const Node*>(const Value* value)> uses;
    /// False in a trial that looks for types, where the nodes after the current one have none yet.
    bool shows_dependents = true;
  };

  Dispatcher(const Program& program, const Registry& registry, const Target& target, Lowered& lowered, Walk walk);

  /// Lowers a call of a declared operator. `direct` says that it is the current node itself. None if every rule was
  /// rejected.
  std::optional<Datum> dispatch(const Record& record, std::span<const Argument> arguments, bool direct,
                                DispatchResult& dispatched);
  /// The same for one rule's call of another. Throws Decline with the reason of each.
  Datum call(std::string_view op, std::span<const Argument> arguments, bool direct = false);
  /// Offers an ONNX node to its rewrites or its expansions, as `kind` says. `accept` sees the values that one gives
  /// for the outputs, and may throw Decline or PluginError. Empty if each declines.
  std::vector<Value*> replace(const Node& onnx_node, std::size_t outputs, opw_entry_kind kind,
                              std::vector<Attempt>& rejected,
                              const std::function<void(const std::vector<Value*>&)>& accept = {});

  const Ranking& ranking(const Record& record, opw_entry_kind kind);
  /// A state of the lowering to which it can go back.
  struct Mark {
    Builder::Mark graph;
    std::size_t problems;
    std::size_t first_uses;
  };
  [[nodiscard]] Mark mark() const { return {builder.mark(), lowered.problems.size(), first_uses_.size()}; }
  void roll_back(const Mark& mark);

  void warn(Diagnostic id, std::string message);
  /// Makes the nodes that are emitted next count as this pack's.
  void credit(const Plugin& plugin);

  const Program& program;
  const Registry& registry;
  Lowered& lowered;
  Walk walk;
  Builder builder;
  RecordedSizes sizes;
  Conditions conditions;
  /// The current source node.
  const SourceNode* node = nullptr;
  /// How many nodes have needed an expansion so far.
  std::size_t expanded = 0;
  /// For each value, by id, its type as the C interface has it, with the sizes that this was made from.
  std::unordered_map<std::size_t, std::pair<std::optional<Dims>, Datum>> shapes;

 private:
  struct Running {
    const Entry* entry;
    const SourceNode* node;
    Data arguments;
  };

  /// Runs `work` for `entry`, and undoes it if it declines.
  template <class Work>
  bool attempt(const Entry& entry, Data arguments, std::vector<Attempt>& rejected, Work&& work);
  Datum run_rule(const Record& record, const Entry& rule, std::vector<Datum> arguments, bool direct);
  std::vector<Value*> expand(const Node& onnx_node, std::size_t outputs, const Decline& why);
  void infer(Node& onnx_node, const OperatorSchema& schema);

  std::map<std::pair<const Record*, opw_entry_kind>, Ranking> rankings_;
  std::vector<Running> running_;
  /// Those of Lowered::used, in the order of their first use.
  std::vector<const Entry*> first_uses_;
  DType default_dtype_;
};

}  // namespace opweave::impl
