#include "core/dispatch/dispatcher.hpp"

#include <algorithm>

#include "core/dispatch/operands.hpp"
#include "core/dispatch/promotion.hpp"
#include "core/dispatch/rule_context.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t deepest_call = 256;

/// A rule that leaves out the last parameters is right only while they say nothing.
void require_defaults(const Entry& rule, const Schema& schema, Data arguments) {
  if (rule.number < 0) return;
  for (auto i = static_cast<std::size_t>(rule.number); i < arguments.size(); ++i) {
    if (i >= schema.parameters.size()) throw Decline(Loss::schema, cat("takes only ", rule.number, " arguments"));
    const Parameter& parameter = schema.parameters[i];
    const Datum& argument = arguments[i];
    if (parameter.kind == Parameter::Kind::placement) {
      if (parameter.type.starts_with("Layout") && argument.kind == OPW_STRING && text_of(argument) != "strided") {
        throw Decline(Loss::schema, cat("does not handle the layout ", text_of(argument)));
      }
      continue;
    }
    const Datum fallback = parameter.fallback.value_or(Datum{});
    const bool unset_flag = fallback.kind == OPW_NONE && parameter.optional && same(argument, bool_datum(false));
    if (!same(argument, fallback) && !unset_flag && parameter.name != "pin_memory") {
      throw Decline(Loss::schema, cat("does not handle the argument '", parameter.name, "'"));
    }
  }
}

std::string reasons_of(const std::vector<Attempt>& rejected) {
  std::vector<std::string> reasons;
  for (const Attempt& candidate : rejected) {
    if (std::ranges::find(reasons, candidate.detail) == reasons.end()) reasons.push_back(candidate.detail);
  }
  return join(reasons, "; or ");
}

std::vector<Datum> inputs_of(const Node& node) {
  std::vector<Datum> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value* input : node.inputs) inputs.push_back(tensor_datum(input));
  return inputs;
}

}  // namespace

Data results_in(const Datum& result, std::size_t outputs) {
  const Data results = is_container(result) ? items_of(result) : Data(&result, 1);
  if (results.size() < outputs)
    throw PluginError(cat("it gave ", results.size(), " results for ", outputs, " outputs"));
  return results.first(outputs);
}

Dispatcher::Dispatcher(const Program& program, const Registry& registry, const Target& target, Lowered& lowered,
                       Walk walk)
    : program(program),
      registry(registry),
      lowered(lowered),
      walk(std::move(walk)),
      builder(lowered.model, target,
              {[this](const Node& onnx_node, std::size_t outputs, const Decline& why) {
                 return expand(onnx_node, outputs, why);
               },
               [this](Node& onnx_node, const OperatorSchema& schema) { infer(onnx_node, schema); }}),
      sizes(builder, program),
      conditions(builder, program, sizes),
      default_dtype_(default_dtype_of(program, registry)) {}

const Ranking& Dispatcher::ranking(const Record& record, opw_entry_kind kind) {
  const auto [found, is_new] = rankings_.try_emplace({&record, kind});
  if (is_new) found->second = registry.rank(record, kind, builder.target().opset());
  if (!found->second.tie.empty()) throw ExportError(Diagnostic::faulty_pack, found->second.tie);
  return found->second;
}

void Dispatcher::warn(Diagnostic id, std::string message) {
  Problem problem{.id = id, .severity = Severity::warning, .message = std::move(message)};
  if (node != nullptr) {
    problem.op = node->op;
    problem.location = node->location();
  }
  lowered.problems.push_back(std::move(problem));
}

void Dispatcher::roll_back(const Mark& mark) {
  builder.roll_back(mark.graph);
  lowered.problems.resize(mark.problems);
  for (; first_uses_.size() > mark.first_uses; first_uses_.pop_back()) lowered.used.erase(first_uses_.back());
}

void Dispatcher::credit(const Plugin& plugin) {
  const Origin* before = builder.origin();
  if (before == nullptr || before->pack == plugin.name) return;
  Origin& origin = lowered.model.origins.emplace_back(*before);
  origin.pack = plugin.name;
  if (const auto found = lowered.dispatch_of.find(before); found != lowered.dispatch_of.end()) {
    lowered.dispatch_of.emplace(&origin, std::size_t{found->second});
  }
  builder.set_origin(&origin);
}

template <class Work>
bool Dispatcher::attempt(const Entry& entry, Data arguments, std::vector<Attempt>& rejected, Work&& work) {
  // A rule that calls its own operator with its own arguments means the rules below it. An expansion never recurs.
  const bool recurs = std::ranges::any_of(running_, [&](const Running& other) {
    return other.entry == &entry && other.node == node &&
           (entry.kind == OPW_ENTRY_EXPANSION || std::ranges::equal(other.arguments, arguments, same));
  });
  if (recurs) return false;
  if (running_.size() > deepest_call) throw blame(entry, "rules call each other without end");

  struct Frame {
    Dispatcher& self;
    const Origin* origin;
    ~Frame() {
      self.running_.pop_back();
      self.builder.set_origin(origin);
    }
  };
  running_.push_back({&entry, node, arguments});
  const Frame frame{*this, builder.origin()};
  const Mark before = mark();
  try {
    credit(*entry.plugin);
    work();
    if (builder.depth() != before.graph.scopes) throw PluginError("it left a subgraph open");
    if (lowered.used.insert(&entry).second) first_uses_.push_back(&entry);
    return true;
  } catch (const Decline& decline) {
    roll_back(before);
    rejected.push_back({describe_rule(entry), decline.why(), decline.what()});
    return false;
  } catch (const PluginError& fault) {
    throw blame(entry, fault.what());
  }
}

Datum Dispatcher::run_rule(const Record& record, const Entry& rule, std::vector<Datum> arguments, bool direct) {
  const Schema& schema = registry.schema(record);
  Arena& arena = *program.arena;
  require_defaults(rule, schema, arguments);
  if (direct && node != nullptr) supply_default_dtype(program, *node, schema, arguments);
  const bool in_float32 = registry.entry(&record, OPW_ENTRY_COMPUTES_IN_FLOAT32) != nullptr;
  DType narrow = undefined;
  if (const Entry* trait = registry.entry(&record, OPW_ENTRY_PROMOTION)) {
    narrow = promote_arguments(builder, arena, *trait, schema, arguments, default_dtype_, in_float32);
  }
  if (narrow == undefined && in_float32) {
    narrow = widen_arguments(builder, arena, schema, arguments);
  }
  const Datum result = RuleContext(*this, rule, direct).run(rule, arguments);
  for_each_leaf(result, [&](const Datum& leaf) {
    if (holds_value(leaf)) value_of(builder, leaf);
    if (leaf.kind == OPW_SIZE) size_of(leaf, *program.symbols);
  });
  return narrow == undefined ? result : narrow_result(builder, arena, result, narrow);
}

std::optional<Datum> Dispatcher::dispatch(const Record& record, std::span<const Argument> arguments, bool direct,
                                          DispatchResult& dispatched) {
  // The node's own overload first; then the default overload's rules, if the arguments fit its schema.
  const Record* fallback =
      without_overload(record.name) != record.name ? registry.declared(without_overload(record.name)) : nullptr;
  for (const Record* candidate : {&record, fallback}) {
    if (candidate == nullptr) continue;
    const Ranking& ranked = ranking(*candidate, OPW_ENTRY_RULE);
    const Schema& schema = registry.schema(*candidate);
    const bool is_fallback = candidate != &record;
    // Overloads such as max.dim and max share only their name, and a blacklist is not to be bypassed.
    if (is_fallback && (schema.results.size() != registry.schema(record).results.size() ||
                        std::ranges::count(dispatched.rejected, Loss::blacklist, &Attempt::why) > 0)) {
      break;
    }
    std::vector<Datum> bound;
    try {
      std::vector<Argument> named(arguments.begin(), arguments.end());
      for (std::size_t i = 0; is_fallback && i < named.size() && i < registry.schema(record).parameters.size(); ++i) {
        if (named[i].name.empty()) named[i].name = registry.schema(record).parameters[i].name;
      }
      bound = bind_arguments(schema, named, *program.arena);
    } catch (const Decline& mismatch) {
      for (const Entry* rule : ranked.rules)
        dispatched.rejected.push_back({describe_rule(*rule), mismatch.why(), mismatch.what()});
      continue;
    }
    for (const Entry* rule : ranked.rules) {
      Datum result{};
      if (attempt(*rule, bound, dispatched.rejected, [&] { result = run_rule(*candidate, *rule, bound, direct); })) {
        dispatched.selected = rule;
        dispatched.ranking = &ranked;
        return result;
      }
    }
    dispatched.rejected.insert(dispatched.rejected.end(), ranked.excluded.begin(), ranked.excluded.end());
  }
  return std::nullopt;
}

Datum Dispatcher::call(std::string_view op, std::span<const Argument> arguments, bool direct) {
  const Record* record = registry.declared(op);
  if (record == nullptr) throw Decline(cat("calls ", op, ", which no pack declares"));
  DispatchResult dispatched;
  if (const std::optional<Datum> result = dispatch(*record, arguments, direct, dispatched)) return *result;
  if (dispatched.rejected.empty()) throw Decline(cat("calls ", op, ", which has no rule"));
  // Superseded rules say nothing to someone whose call a newer rule has turned down.
  const Loss why = dispatched.rejected.front().why;
  if (why != Loss::blacklist)
    std::erase_if(dispatched.rejected, [](const Attempt& candidate) { return candidate.why == Loss::blacklist; });
  throw Decline(why, cat(op, ": ", reasons_of(dispatched.rejected)));
}

std::string name_for_packs(const Node& node) {
  return node.domain.empty() || node.domain == declared_standard_domain ? node.op : cat(node.domain, "::", node.op);
}

std::vector<Value*> Dispatcher::replace(const Node& onnx_node, std::size_t outputs, opw_entry_kind kind,
                                        std::vector<Attempt>& rejected,
                                        const std::function<void(const std::vector<Value*>&)>& accept) {
  const Record* record = registry.find(name_for_packs(onnx_node));
  if (record == nullptr) return {};
  const std::vector<Datum> inputs = inputs_of(onnx_node);
  for (const Entry* entry : ranking(*record, kind).rules) {
    std::vector<Value*> results;
    const auto work = [&] {
      if (entry->number >= 0 && inputs.size() > static_cast<std::size_t>(entry->number)) {
        throw Decline(cat("takes only ", entry->number, " inputs"));
      }
      const Datum result = RuleContext(*this, *entry, onnx_node, outputs).run(*entry, inputs);
      for (const Datum& item : results_in(result, outputs)) results.push_back(value_of(builder, item));
      if (accept) accept(results);
    };
    if (attempt(*entry, inputs, rejected, work)) return results;
  }
  return {};
}

std::vector<Value*> Dispatcher::expand(const Node& onnx_node, std::size_t outputs, const Decline& why) {
  if (registry.find(name_for_packs(onnx_node)) == nullptr) throw Decline(why);
  ++expanded;
  std::vector<Attempt> rejected;
  if (std::vector<Value*> results = replace(onnx_node, outputs, OPW_ENTRY_EXPANSION, rejected); !results.empty())
    return results;
  if (rejected.empty()) throw Decline(why);
  throw Decline(why.why(), cat(why.what(), ", and its expansion: ", reasons_of(rejected)));
}

void Dispatcher::infer(Node& onnx_node, const OperatorSchema& schema) {
  RuleContext cx(*this, *schema.entry, onnx_node, onnx_node.outputs.size());
  const Datum result = cx.run(*schema.entry, inputs_of(onnx_node));
  const Data types = results_in(result, onnx_node.outputs.size());
  for (std::size_t i = 0; i < types.size(); ++i)
    onnx_node.outputs[i]->type = graph_type(cx.type_of(types[i]), *program.symbols);
}

}  // namespace opweave::impl
