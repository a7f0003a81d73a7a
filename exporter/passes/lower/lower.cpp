#include "exporter/passes/lower/lower.hpp"

#include <algorithm>

#include "core/dispatch/operands.hpp"
#include "core/plugins/context.hpp"
#include "exporter/passes/lower/interface.hpp"
#include "ir/builder/checks.hpp"
#include "ir/torch/format.hpp"
#include "support/location.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// A node cannot be lowered because one before it, or inside it, was refused. That one has the problem.
struct Blocked {};

/// The values from which a node takes an integer, such as a size.
std::vector<bool> measured_values(const Program& program) {
  std::vector<bool> measured(program.values.size());
  for (const Block& block : program.blocks) {
    for (const SourceNode& node : block.nodes) {
      const bool gives_integer = node.results.size() == 1 && node.results[0].kind == OPW_SOURCE &&
                                 program.values[id_of(node.results[0])].type.kind == OPW_SIZE;
      if (gives_integer && !node.arguments.empty())
        for_each_source(node.arguments[0].value, [&](SourceId id) { measured[id] = true; });
    }
  }
  return measured;
}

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
        as_recorded_(program.values.size(), true),
        measured_(measured_values(program)),
        dispatcher_(program, registry, target, lowered,
                    {[this](const Block& block, Data arguments) { return lower_block(block, arguments); },
                     [this](SourceId id) { return live_[id] || options_.all_nodes; },
                     [this](SourceId id) { return type_for_rules(id); }}),
        builder_(dispatcher_.builder),
        sizes_(dispatcher_.sizes) {
    if (options.runtime_checks && !options.analysis) dispatcher_.conditions.emit_checks();
    if (options.analysis) {
      builder_.collect_facts(&lowered.facts);
      lowered.shapes.resize(program.values.size());
    }
    for (const auto& [id, location] : program.relied_on) relied_on_.emplace(id, location);
  }

  void run() {
    Interface interface(dispatcher_);
    interface.add_inputs(values_);
    for (const SourceId id : options_.weight_inputs) {
      if (live_[id]) interface.add_weight(id, values_);
    }
    for (const ProgramInput& input : program_.inputs) {
      compare_with_record(input.value);
      if (live_[input.value] || options_.drop_unused_unknowns) continue;
      dispatcher_.warn(Diagnostic::unused_input,
                       cat("the program does not use its input '", interface.name_of(input.value), "'"));
    }
    for (const SourceNode& node : program_.blocks.front().nodes) lower_node(node);
    if (!lowered_.refused.empty() || options_.analysis) return;
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      const ProgramOutput& output = program_.outputs[i];
      const std::string numbered = program_.outputs.size() == 1 ? "output" : cat("output_", i);
      interface.add_output(output.name.empty() ? numbered : output.name, resolve(output.value));
    }
    for (const Update& update : program_.updates) interface.add_update(update.target, resolve(update.value));
    attach_checks(builder_, lowered_.model.main().outputs);
    dispatcher_.conditions.tell(lowered_);
  }

 private:
  // Recorded types

  /// Notes whether the value's sizes are the recorded ones, and requires that where a write's reach depends on it.
  void compare_with_record(SourceId id) {
    const Datum value = values_[id].value_or(Datum{});
    if (options_.analysis && holds_value(value)) lowered_.shapes[id] = lowered_.model.values[id_of(value)].type.dims;
    as_recorded_[id] = true;
    for (const auto& [recorded, own] : sizes_.recorded_and_true(id, value)) {
      if (recorded == own) continue;
      as_recorded_[id] = false;
      ++differences_;
      const auto relied = relied_on_.find(id);
      if (relied == relied_on_.end() || options_.analysis) continue;
      const Formula same = compare(own, "==", recorded);
      const std::string text = sizes_.text_of(same).value_or("a written tensor has the example's shape");
      if (same == truth(false)) {
        throw ExportError(
            Diagnostic::unclear_write,
            cat("at these sizes a tensor has another shape than in the capture, which decided what the write at ",
                describe(relied->second), " reaches; capture the model at these sizes"));
      }
      dispatcher_.conditions.require(
          {same, text, "elsewhere an in-place write would reach other elements", Severity::warning, relied->second});
    }
  }

  /// Whether PyTorch worked out the current node's results from the sizes that its operands truly have.
  [[nodiscard]] bool operands_are_as_recorded() const {
    bool all = differences_ == differences_before_node_;
    for (const Argument& argument : dispatcher_.node->arguments) {
      for_each_source(argument.value, [&](SourceId id) { all = all && as_recorded_[id]; });
    }
    return all;
  }

  /// The recorded type, less the sizes that are only assumed.
  [[nodiscard]] RecordedType type_for_rules(SourceId id) const {
    RecordedType type = sizes_.translate(program_.values[id].type);
    if (!type.shape || program_.types_are_proven) return type;
    bool is_result = false;
    for_each_source(arena_.list(dispatcher_.node->results),
                    [&](SourceId result) { is_result = is_result || result == id; });
    if (is_result && !operands_are_as_recorded()) type.shape = RecordedDims(type.shape->size());
    if (is_result || as_recorded_[id]) return type;
    const Dims& own = lowered_.model.values[id_of(values_[id].value())].type.dims.value();
    std::copy_n(own.begin(), type.shape->size(), type.shape->begin());
    return type;
  }

  /// A pattern compared recorded sizes. It holds if the numbers among them are true, and equal ones are truly equal.
  [[nodiscard]] bool holds(const Fusion& fusion) const {
    if (std::ranges::all_of(fusion.relies_on, [&](SourceId id) { return as_recorded_[id]; })) return true;
    std::map<const Expr*, Sym> meanings;
    for (const SourceId id : fusion.relies_on) {
      for (const auto& [recorded, own] : sizes_.recorded_and_true(id, values_[id].value_or(Datum{}))) {
        if (own != (recorded.known() ? recorded : meanings.try_emplace(recorded.expr(), own).first->second))
          return false;
      }
    }
    return true;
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

  void bind(const Datum& pattern, const Datum& result, bool fill_in) {
    if (pattern.kind == OPW_SOURCE) {
      const SourceId id = id_of(pattern);
      const bool read = live_[id] || (options_.all_nodes && result.kind != OPW_NONE);
      // A size that the program reads from a result depends on the data, even if an assertion made it a number.
      if (read || result.kind != OPW_NONE)
        values_[id] = read ? sizes_.adopt(id, result, fill_in && !measured_[id]) : result;
      if (read) compare_with_record(id);
    } else if (is_container(pattern)) {
      if (!is_container(result) || result.count != pattern.count)
        throw PluginError(cat("it did not give ", pattern.count, " results"));
      for (std::size_t i = 0; i < pattern.count; ++i) bind(items_of(pattern)[i], items_of(result)[i], fill_in);
    }
  }

  void bind_results(Data results, const Datum& result) {
    if (results.empty()) return;
    const bool single = results.size() == 1 && !(result.kind == OPW_TUPLE && result.count == 1);
    bind(single ? results.front() : arena_.list(results), result, operands_are_as_recorded());
  }

  // Nodes

  /// An operator that nobody declares may write to its arguments, so it is refused even if nothing uses its results.
  bool has_effects(const SourceNode& node) const {
    return (registry_.declared(node.op) == nullptr && (node.results.empty() || !options_.drop_unused_unknowns)) ||
           asserts(node);
  }

  /// Whether it states a condition on numbers, or has a block that does. One that is declared for a Tensor, such as
  /// about its dtype, would only keep dead code alive.
  bool asserts(const SourceNode& node) const {
    bool in_block = false;
    for (const Argument& argument : node.arguments) {
      if (argument.value.kind != OPW_BLOCK) continue;
      const auto inner = [&](const SourceNode& each) { return asserts(each); };
      in_block = in_block || std::ranges::any_of(program_.blocks[id_of(argument.value)].nodes, inner);
    }
    if (in_block || !node.results.empty() || node.arguments.empty()) return in_block;
    const Record* record = registry_.declared(node.op);
    if (registry_.entry(record, OPW_ENTRY_RULE) == nullptr) return false;
    const Datum& first = node.arguments.front().value;
    const std::vector<Parameter>& parameters = registry_.schema(*record).parameters;
    return first.kind != OPW_SOURCE || program_.values[id_of(first)].type.kind != OPW_TENSOR ||
           (!parameters.empty() && parameters.front().kind == Parameter::Kind::any);
  }

  std::vector<Datum> lower_block(const Block& block, Data arguments) {
    const std::size_t refused = lowered_.refused.size();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      values_[block.inputs[i]] = arguments[i];
      compare_with_record(block.inputs[i]);
    }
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
    needed = needed || has_effects(node);
    if (!needed && (!options_.all_nodes || node.results.empty())) return;

    const SourceNode* outer = std::exchange(dispatcher_.node, &node);
    const Origin* outer_origin = builder_.origin();
    const Builder::Mark mark = builder_.mark();
    const std::size_t outer_differences = std::exchange(differences_before_node_, differences_);
    DispatchResult dispatched;
    std::vector<Attempt> patterns = node.unmatched;
    begin_origin(node);
    const std::size_t dispatch = lowered_.dispatches.size() - 1;
    try {
      if (!lower_fused(node, dispatched, patterns) && !lower_plain(node, dispatched)) {
        refuse(node, dispatched);
        throw Blocked{};
      }
    } catch (const Blocked&) {
      builder_.roll_back(mark);
      for (const Datum& result : node.results) {
        for_each_source(result, [&](SourceId id) {
          values_[id] = sizes_.placeholder(program_.values[id].type);
          compare_with_record(id);
        });
      }
    }
    credit_facts(node, mark.facts, needed);
    differences_before_node_ = outer_differences;
    if (options_.record_dispatches) record(lowered_.dispatches[dispatch], node, std::move(patterns), dispatched);
    builder_.set_origin(outer_origin);
    dispatcher_.node = outer;
  }

  /// Lists the patterns, then the rules that were tried, then those that the selected one came before.
  void record(Dispatch& dispatch, const SourceNode& node, std::vector<Attempt> patterns,
              const DispatchResult& dispatched) {
    std::vector<Attempt>& tried = dispatch.rules_tried = std::move(patterns);
    tried.insert(tried.end(), dispatched.rejected.begin(), dispatched.rejected.end());
    if (dispatched.selected == nullptr) return;
    dispatch.rule = describe_rule(*dispatched.selected);
    const Record* own = registry_.declared(node.op);
    if (dispatched.ranking == nullptr && own == nullptr) return;
    const Ranking& ranking =
        dispatched.ranking != nullptr ? *dispatched.ranking : dispatcher_.ranking(*own, OPW_ENTRY_RULE);
    auto next = std::ranges::find(ranking.rules, dispatched.selected);
    for (next = next == ranking.rules.end() ? ranking.rules.begin() : next + 1; next != ranking.rules.end(); ++next)
      tried.push_back({describe_rule(**next), Loss::outranked,
                       dispatched.ranking != nullptr ? "an earlier rule took the node" : "a pattern took the node"});
    tried.insert(tried.end(), ranking.excluded.begin(), ranking.excluded.end());
  }

  /// A node that is not needed still runs in PyTorch, but not in the model.
  void credit_facts(const SourceNode& node, std::size_t first, bool needed) {
    for (SizeFact& fact : std::span(lowered_.facts).subspan(first)) {
      fact.node = node.number;
      if (needed || fact.kind == SizeFact::Kind::compared || fact.kind == SizeFact::Kind::defined) continue;
      if (fact.kind == SizeFact::Kind::required) fact.formula = truth(true);
      fact.kind = fact.kind == SizeFact::Kind::broadcast ? SizeFact::Kind::compared : SizeFact::Kind::implied;
    }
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

  bool run(const Record& record, const std::vector<Argument>& arguments, Data results, DispatchResult& dispatched) {
    const std::optional<Datum> result = dispatcher_.dispatch(record, arguments, true, dispatched);
    try {
      if (result) bind_results(results, *result);
    } catch (const PluginError& fault) {
      throw blame(*dispatched.selected, cat("for the node '", dispatcher_.node->name, "' ", fault.what()));
    }
    return result.has_value();
  }

  /// `unused` gets the patterns that matched in vain, if dispatches are recorded.
  bool lower_fused(const SourceNode& node, DispatchResult& dispatched, std::vector<Attempt>& unused) {
    for (const Fusion& fusion : node.fusions) {
      const auto pass_over = [&](Loss why, const auto&... words) {
        if (options_.record_dispatches && fusion.pattern != nullptr)
          unused.push_back({describe_rule(*fusion.pattern), why, cat("it matches, but ", words...)});
      };
      const int opset = builder_.target().opset();
      const Record* record = registry_.declared(fusion.call.op);
      if (record == nullptr || dispatcher_.ranking(*record, OPW_ENTRY_RULE).rules.empty() ||
          (fusion.pattern != nullptr && !registry_.acts_at(*fusion.pattern->plugin, opset))) {
        pass_over(Loss::opset, "no pack that is on has a rule for ", fusion.call.op, " at opset ", opset);
        continue;
      }
      if (!holds(fusion)) {
        pass_over(Loss::declined, "only at the sizes that the file records");
        continue;
      }
      SourceNode replacement = node;
      static_cast<Call&>(replacement) = fusion.call;
      for (const SourceId id : fusion.also_defines) {
        // A value from a graph around this one must stay visible there.
        replacement.results.push_back(builder_.depth() == 1 ? source_datum(id) : Datum{});
      }
      const std::vector<Argument> arguments = resolve(replacement);
      DispatchResult fused;
      dispatcher_.node = &replacement;
      const bool taken = run(*record, arguments, replacement.results, fused);
      dispatcher_.node = &node;
      if (taken) {
        dispatched.selected = fused.selected;
        return true;
      }
      if (!fused.rejected.empty())
        pass_over(fused.rejected.front().why, fusion.call.op, " is refused: ", fused.rejected.front().detail);
    }
    return false;
  }

  bool lower_plain(const SourceNode& node, DispatchResult& dispatched) {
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
        dispatched.rejected.push_back({{std::string(node.adapter->op)}, decline.why(), decline.what()});
        return false;
      }
    }
    return run(*record, arguments, node.results, dispatched);
  }

  void refuse(const SourceNode& node, const DispatchResult& dispatched) {
    const int opset = builder_.target().opset();
    Problem problem{.id = Diagnostic::no_rule,
                    .op = std::string(node.op),
                    .arguments = format_arguments(node, program_),
                    .location = node.location(),
                    .rules_tried = dispatched.rejected};
    // Beside a blacklisted rule, its pack may have others for other arguments, such as complex ones.
    const auto cut_off = std::ranges::find(dispatched.rejected, Loss::blacklist, &Attempt::why);
    const auto siblings =
        static_cast<std::size_t>(std::ranges::count_if(dispatched.rejected, [&](const Attempt& other) {
          return cut_off != dispatched.rejected.end() && other.why == Loss::declined &&
                 other.rule.pack == cut_off->rule.pack && other.rule.since == cut_off->rule.since;
        }));
    const auto lost = [&](Loss why) {
      return static_cast<std::size_t>(std::ranges::count(dispatched.rejected, why, &Attempt::why));
    };
    if (registry_.declared(node.op) == nullptr) {
      problem.id = Diagnostic::unknown_operator;
      problem.message = cat("no enabled pack knows the operator ", node.op);
      if (const Record* record = registry_.find(node.op)) {
        problem.rules_tried = registry_.rank(*record, OPW_ENTRY_RULE, opset).excluded;
      }
    } else if (lost(Loss::blacklist) > 0 &&
               lost(Loss::blacklist) + siblings + lost(Loss::opset) + lost(Loss::switched_off) ==
                   dispatched.rejected.size() &&
               dispatcher_.ranking(*registry_.declared(node.op), OPW_ENTRY_RULE).rules.size() <=
                   lost(Loss::blacklist) + siblings &&
               dispatched.rejected.front().why != Loss::opset) {
      problem.id = Diagnostic::blacklisted;
      problem.message = cat(node.op, " has no rule at opset ", opset, ": ",
                            std::ranges::find(dispatched.rejected, Loss::blacklist, &Attempt::why)->detail);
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
  std::vector<bool> as_recorded_;  ///< by value: it is not known to have other sizes than the recorded ones
  std::vector<bool> measured_;
  std::map<SourceId, Location> relied_on_;
  std::size_t differences_ = 0;  ///< how many true sizes have differed from the recorded ones
  std::size_t differences_before_node_ = 0;
  Dispatcher dispatcher_;
  Builder& builder_;
  RecordedSizes& sizes_;
};

}  // namespace

std::unique_ptr<Lowered> lower(const Program& program, const Registry& registry, const Target& target,
                               const LowerOptions& options) {
  auto lowered = std::make_unique<Lowered>();
  lowered->model.symbols = program.symbols;
  lowered->model.opsets[""] = target.opset();
  for (const Entry* domain : registry.all(OPW_ENTRY_DOMAIN)) {
    if (domain->name != declared_standard_domain) lowered->model.opsets.try_emplace(domain->name, domain->since);
  }
  for (const Entry* entry : registry.all(OPW_ENTRY_IR_VERSION)) {
    if (entry->since <= target.opset() && registry.acts_at(*entry->plugin, target.opset()))
      lowered->model.least_ir_version = std::max(lowered->model.least_ir_version, entry->number);
  }
  Lowering(program, registry, target, options, *lowered).run();
  return lowered;
}

}  // namespace opweave::impl
