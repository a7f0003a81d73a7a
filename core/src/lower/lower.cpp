#include "lower/lower.hpp"

#include <algorithm>
#include <set>

#include "lower/dispatcher.hpp"
#include "lower/operands.hpp"
#include "lower/results.hpp"
#include "plugins/context.hpp"
#include "report/format.hpp"
#include "support/text.hpp"

namespace opweave::core {
namespace {

/// A node cannot be lowered because one before it, or inside it, was refused. That one has the problem.
struct Blocked {};

class Lowering {
 public:
  Lowering(const Program& program, const Registry& registry, const Target& target, const LowerOptions& options,
           Lowered& lowered)
      : program_(program),
        registry_(registry),
        options_(options),
        lowered_(lowered),
        arena_(*program.arena),
        live_(live_values(program, [this](const SourceNode& node) { return has_effects(node); })),
        values_(program.values.size()),
        dispatcher_(program, registry, target, lowered,
                    {[this](const Block& block, Data arguments) { return lower_block(block, arguments); },
                     [this](SourceId id) { return live_[id]; }}),
        builder_(dispatcher_.builder),
        sizes_(dispatcher_.sizes) {}

  void run() {
    add_inputs();
    for (const SourceNode& node : program_.blocks.front().nodes) lower_node(node);
    if (!lowered_.refused.empty()) return;
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const ProgramOutput& output = program_.outputs[i];
      const std::string numbered = program_.outputs.size() == 1 ? "output" : cat("output_", i);
      add_output(output.name.empty() ? numbered : output.name, resolve(output.value));
    }
    for (const Update& update : program_.updates) add_update(update);
  }

 private:
  // The interface

  std::string unique(std::string name) {
    while (!names_.insert(name).second) name += "_";
    return name;
  }

  Datum as_recorded(const Value* value, const RecordedType& type) {
    return handle(is_complex(type.dtype) ? OPW_COMPLEX_TENSOR : type.kind, value->id);
  }

  void note_pairs(const Datum& datum, const std::string& name) {
    if (datum.kind != OPW_COMPLEX_TENSOR) return;
    dispatcher_.warn(Diagnostic::rule_warning,
                     cat("'", name, "' is complex; the ONNX model has it as pairs of reals along a last axis"));
  }

  void add_inputs() {
    for (const ProgramInput& input : program_.inputs) {
      const RecordedType& type = program_.values[input.value].type;
      Value* value = builder_.input(graph_type(type, *program_.symbols));
      value->name = unique(input.name.empty() ? "input" : input.name);
      Datum datum = as_recorded(value, type);
      if (type.kind == OPW_SIZE) {
        Sym size = builder_.size_from(value);
        if (type.value && !type.value->known() && !builder_.can_compute(*type.value))
          builder_.define(*type.value, size);
        datum = size_datum(type.value.value_or(size));
      }
      values_[input.value] = datum;
      note_pairs(datum, value->name);
      if (!live_[input.value] && !options_.drop_unused_unknowns) {
        dispatcher_.warn(Diagnostic::unused_input, cat("the program does not use its input '", value->name, "'"));
      }
    }
    for (const Update& update : program_.updates) {
      const SourceValue& state = program_.values[update.target];
      if (!state.data || values_[update.target]) continue;
      Value* value = builder_.input(graph_type(state.type, *program_.symbols));
      value->name = unique(state.name);
      value->data = state.data;
      values_[update.target] = as_recorded(value, state.type);
    }
  }

  void add_output(const std::string& name, const Datum& datum) {
    if (datum.kind == OPW_NONE || datum.kind == OPW_STRING) return;
    if (is_container(datum)) {
      const Data items = items_of(datum);
      const bool keyed = datum.kind == OPW_DICT;
      for (std::size_t i = keyed ? 1 : 0; i < items.size(); i += keyed ? 2 : 1) {
        const std::string key = keyed ? format_key(items[i - 1]) : cat(i);
        add_output(keyed && name == "output" ? key : cat(name, "_", key), items[i]);
      }
      return;
    }
    note_pairs(datum, name);
    lowered_.model.main().outputs.push_back(to_output(builder_, datum));
    lowered_.model.output_names.push_back(unique(name));
  }

  static std::string format_key(const Datum& key) {
    return key.kind == OPW_STRING ? std::string(text_of(key)) : cat(key.as.i);
  }

  void add_update(const Update& update) {
    const Value* input = value_of(builder_, resolve(source_datum(update.target)));
    const std::string& name = input->name;
    add_output(cat("new_", name), resolve(update.value));
    lowered_.model.updates.emplace_back(input, lowered_.model.output_names.size() - 1);
    const std::string& output = lowered_.model.output_names.back();
    dispatcher_.warn(
        Diagnostic::state,
        program_.values[update.target].data
            ? cat("the program writes to '", name,
                  "': it is an input that defaults to its saved value, and the output '", output, "' is to be fed back")
            : cat("the program writes to its input '", name, "'; the new value is the output '", output, "'"));
  }

  // Values

  Datum resolve(const Datum& datum) {
    return arena_.map(datum, [&](const Datum& leaf) {
      if (leaf.kind != OPW_SOURCE) return leaf;
      std::optional<Datum>& known = values_[id_of(leaf)];
      const SourceValue& source = program_.values[id_of(leaf)];
      if (!known && source.data)
        known = as_recorded(lowered_.model.add_constant(source.data, source.name), source.type);
      if (!known) throw Blocked{};
      return *known;
    });
  }

  std::vector<Argument> resolve(const Call& call) {
    std::vector<Argument> arguments = call.arguments;
    for (Argument& argument : arguments) argument.value = resolve(argument.value);
    return arguments;
  }

  void bind(const Datum& pattern, const Datum& result) {
    if (pattern.kind == OPW_SOURCE) {
      const SourceId id = id_of(pattern);
      if (live_[id] || result.kind != OPW_NONE)
        values_[id] = live_[id] ? sizes_.adopt(program_.values[id].type, result) : result;
    } else if (is_container(pattern)) {
      if (!is_container(result) || result.count != pattern.count)
        throw Fault(cat("it did not give ", pattern.count, " results"));
      for (std::size_t i = 0; i < pattern.count; ++i) bind(items_of(pattern)[i], items_of(result)[i]);
    }
  }

  void bind_results(Data results, const Datum& result) {
    if (results.empty()) return;
    const bool single = results.size() == 1 && !(result.kind == OPW_TUPLE && result.count == 1);
    bind(single ? results.front() : arena_.list(results), result);
  }

  // Nodes

  /// An operator that nobody declares may write to its arguments, so it is refused even if nothing uses its results.
  bool has_effects(const SourceNode& node) const {
    return registry_.declared(node.op) == nullptr && (node.results.empty() || !options_.drop_unused_unknowns);
  }

  std::vector<Datum> lower_block(const Block& block, Data arguments) {
    const std::size_t refused = lowered_.refused.size();
    for (std::size_t i = 0; i < arguments.size(); ++i) values_[block.inputs[i]] = arguments[i];
    for (const SourceNode& node : block.nodes) lower_node(node);
    if (lowered_.refused.size() > refused) throw Blocked{};
    std::vector<Datum> outputs;
    outputs.reserve(block.outputs.size());
    for (const Datum& output : block.outputs) outputs.push_back(resolve(output));
    return outputs;
  }

  void lower_node(const SourceNode& node) {
    bool needed = false;
    for (const Datum& result : node.results)
      for_each_source(result, [&](SourceId id) { needed = needed || live_[id]; });
    if (!needed && !has_effects(node)) return;
    if (options_.checkpoint) options_.checkpoint();

    const SourceNode* outer = std::exchange(dispatcher_.node, &node);
    const Origin* outer_origin = builder_.origin();
    const Builder::Mark mark = builder_.mark();
    Contest contest;
    begin_origin(node);
    const std::size_t dispatch = lowered_.dispatches.size() - 1;
    try {
      if (!lower_fused(node, contest) && !lower_plain(node, contest)) {
        refuse(node, contest);
        throw Blocked{};
      }
    } catch (const Blocked&) {
      builder_.roll_back(mark);
      for (const Datum& result : node.results) {
        for_each_source(result, [&](SourceId id) { values_[id] = sizes_.placeholder(program_.values[id].type); });
      }
    }
    if (options_.record_dispatches) {
      if (contest.winner != nullptr) lowered_.dispatches[dispatch].rule = describe_rule(*contest.winner);
      lowered_.dispatches[dispatch].rules_tried = std::move(contest.losers);
    }
    builder_.set_origin(outer_origin);
    dispatcher_.node = outer;
  }

  void begin_origin(const SourceNode& node) {
    Origin& origin =
        lowered_.model.origins.emplace_back(Origin{std::string(node.name), std::string(node.meta("module"))});
    builder_.set_origin(&origin);
    if (options_.source_lines && !node.meta("file").empty())
      origin.source_line = cat(node.meta("file"), ":", node.location().line);
    if (!options_.record_dispatches) return;
    lowered_.dispatch_of.emplace(&origin, lowered_.dispatches.size());
    lowered_.dispatches.push_back({std::string(node.op), format_arguments(node, program_), node.location()});
  }

  bool run(const Record& record, const std::vector<Argument>& arguments, Data results, Contest& contest) {
    const std::optional<Datum> result = dispatcher_.dispatch(record, arguments, true, contest);
    try {
      if (result) bind_results(results, *result);
    } catch (const Fault& fault) {
      throw blame(*contest.winner, cat("for the node '", dispatcher_.node->name, "' ", fault.what()));
    }
    return result.has_value();
  }

  bool lower_fused(const SourceNode& node, Contest& contest) {
    for (const Fusion& fusion : node.fusions) {
      const Record* record = registry_.declared(fusion.call.op);
      if (record == nullptr || dispatcher_.ranking(*record, OPW_ENTRY_RULE).rules.empty()) continue;
      SourceNode replacement = node;
      static_cast<Call&>(replacement) = fusion.call;
      for (const SourceId id : fusion.also_defines) {
        // A value from a graph around this one must stay visible there.
        replacement.results.push_back(builder_.depth() == 1 ? source_datum(id) : Datum{});
      }
      const std::vector<Argument> arguments = resolve(replacement);
      Contest fused;
      dispatcher_.node = &replacement;
      const bool taken = run(*record, arguments, replacement.results, fused);
      dispatcher_.node = &node;
      if (taken) {
        contest.winner = fused.winner;
        return true;
      }
    }
    return false;
  }

  bool lower_plain(const SourceNode& node, Contest& contest) {
    const Record* record = registry_.declared(node.op);
    if (record == nullptr) return false;
    std::vector<Argument> arguments = resolve(node);
    if (node.adapter) {
      try {
        const Datum given = arena_.list(bind_arguments(registry_.schema(*record), arguments, arena_));
        const std::array<Argument, 3> request{
            {{{}, arena_.text(record->name)}, {{}, given}, {{}, node.adapter->setting}}};
        arguments.clear();
        const Datum adapted = dispatcher_.call(node.adapter->op, request, true);
        for (const Datum& argument : items_of(adapted)) arguments.push_back({{}, argument});
      } catch (const Decline& decline) {
        contest.losers.push_back({{std::string(node.adapter->op)}, decline.why(), decline.what()});
        return false;
      }
    }
    return run(*record, arguments, node.results, contest);
  }

  void refuse(const SourceNode& node, const Contest& contest) {
    const int opset = builder_.target().opset();
    Problem problem{.id = Diagnostic::no_rule,
                    .op = std::string(node.op),
                    .arguments = format_arguments(node, program_),
                    .location = node.location(),
                    .rules_tried = contest.losers};
    const auto lost = [&](Loss why) {
      return static_cast<std::size_t>(std::ranges::count(contest.losers, why, &Attempt::why));
    };
    if (registry_.declared(node.op) == nullptr) {
      problem.id = Diagnostic::unknown_operator;
      problem.message = cat("no pack that is on knows the operator ", node.op);
      if (const Record* record = registry_.find(node.op)) {
        problem.rules_tried = registry_.rank(*record, OPW_ENTRY_RULE, opset).excluded;
      }
    } else if (lost(Loss::blacklist) > 0 &&
               lost(Loss::blacklist) + lost(Loss::opset) + lost(Loss::switched_off) == contest.losers.size() &&
               dispatcher_.ranking(*registry_.declared(node.op), OPW_ENTRY_RULE).rules.size() <=
                   lost(Loss::blacklist) &&
               contest.losers.front().why != Loss::opset) {
      problem.id = Diagnostic::blacklisted;
      problem.message = cat(node.op, " has no rule at opset ", opset, ": ",
                            std::ranges::find(contest.losers, Loss::blacklist, &Attempt::why)->detail);
    } else {
      problem.message = cat("no rule for ", node.op, " takes this node at opset ", opset);
    }
    lowered_.refused.emplace_back(&node, lowered_.problems.size());
    lowered_.problems.push_back(std::move(problem));
  }

  const Program& program_;
  const Registry& registry_;
  const LowerOptions& options_;
  Lowered& lowered_;
  Arena& arena_;
  std::vector<bool> live_;
  std::vector<std::optional<Datum>> values_;
  Dispatcher dispatcher_;
  Builder& builder_;
  RecordedSizes& sizes_;
  std::set<std::string> names_;
};

}  // namespace

std::unique_ptr<Lowered> lower(const Program& program, const Registry& registry, const Target& target,
                               const LowerOptions& options) {
  auto lowered = std::make_unique<Lowered>();
  lowered->model.symbols = program.symbols;
  lowered->model.opsets[""] = target.opset();
  for (const Entry* domain : registry.all(OPW_ENTRY_DOMAIN))
    lowered->model.opsets.try_emplace(domain->name, domain->since);
  Lowering(program, registry, target, options, *lowered).run();
  return lowered;
}

}  // namespace opweave::core
