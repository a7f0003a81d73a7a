#include "exporter/passes/torch/functionalize/control.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "core/dispatch/host_operators.hpp"
#include "exporter/passes/torch/functionalize/abstract_value.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// A loop of up to this many iterations is written out, so that its index and its lists are known.
constexpr std::int64_t most_unrolled_iterations = 64;
/// A write may reach a read of the next iteration through an alias that the iteration before made.
constexpr int fewest_passes = 3;
constexpr std::size_t first_carried = 3;

/// Copies blocks with new values, so that one can be visited more than once.
class Copier {
 public:
  Copier(Program& program, Budget& budget) : program_(program), budget_(budget) {}

  Block copy(std::size_t index) {
    budget_.spend_nodes(program_.blocks[index].nodes.size() + 1);
    Block block = program_.blocks[index];
    for (SourceId& id : block.inputs) id = id_of(renew(source_datum(id)));
    for (SourceNode& node : block.nodes) {
      for (Argument& argument : node.arguments) argument.value = use(argument.value);
      for (Datum& result : node.results) result = renew(result);
    }
    for (Datum& output : block.outputs) output = use(output);
    return block;
  }

 private:
  Datum renew(const Datum& pattern) {
    return program_.arena->map(pattern, [&](const Datum& leaf) {
      if (leaf.kind != OPW_SOURCE) return leaf;
      return renewed_[id_of(leaf)] = source_datum(program_.add_value(program_.values[id_of(leaf)]));
    });
  }

  Datum use(const Datum& datum) {
    return program_.arena->map(datum, [&](const Datum& leaf) {
      if (leaf.kind == OPW_BLOCK) {
        program_.blocks.push_back(copy(id_of(leaf)));
        return handle(OPW_BLOCK, program_.blocks.size() - 1);
      }
      const auto found = leaf.kind == OPW_SOURCE ? renewed_.find(id_of(leaf)) : renewed_.end();
      return found != renewed_.end() ? found->second : leaf;
    });
  }

  Program& program_;
  Budget& budget_;
  std::unordered_map<SourceId, Datum> renewed_;
};

/// About how many nodes a node has once its short loops are written out.
std::size_t unrolled_size(const Program& program, const SourceNode& node) {
  std::size_t size = 1;
  for (const Argument& argument : node.arguments) {
    if (argument.value.kind != OPW_BLOCK) continue;
    for (const SourceNode& inner : program.blocks[id_of(argument.value)].nodes) size += unrolled_size(program, inner);
  }
  if (size > 1 && node.arguments.front().value.kind == OPW_INT &&
      node.arguments.front().value.as.i <= most_unrolled_iterations)
    size *= static_cast<std::size_t>(std::max<std::int64_t>(node.arguments.front().value.as.i, 1));
  return std::min(size, Budget::most_nodes + 1);
}

void add_all(std::vector<SourceId>& to, const std::vector<SourceId>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

void require_form(const Program& program, const SourceNode& node, std::size_t block, std::size_t inputs,
                  std::size_t outputs) {
  if (block >= node.arguments.size() || node.arguments[block].value.kind != OPW_BLOCK ||
      program.blocks[id_of(node.arguments[block].value)].inputs.size() != inputs ||
      program.blocks[id_of(node.arguments[block].value)].outputs.size() != outputs) {
    throw ExportError(Diagnostic::unreadable_model,
                      "the blocks of '" + std::string(node.name) + "' do not fit its arguments and results");
  }
}

}  // namespace

void Budget::spend_nodes(std::size_t count) {
  nodes_ += count;
  if (nodes_ <= most_nodes) return;
  throw ExportError(Diagnostic::limit_exceeded,
                    cat("the program's branches and loops come to more than the limit of ", most_nodes,
                        " nodes; nest fewer loops, or write them as tensor operations"));
}

void Budget::spend_items(std::size_t count) {
  items_ += count;
  if (items_ <= most_items) return;
  throw ExportError(Diagnostic::limit_exceeded,
                    cat("the program's lists, counted at each change, come to more than the limit of ", most_items,
                        " items; build long lists with append or extend"));
}

/// What a name holds at the end of a block, and which names that may share memory with.
struct Control::Outcome {
  Datum name;
  Datum value;
  std::vector<SourceId> possible_aliases;
};

/// One visit of a block that stays a subgraph.
struct Control::Arm {
  Block block;
  std::vector<Datum> operands;
  std::vector<Outcome> outputs;
  std::vector<Outcome> written;  ///< tensors and lists from outside

  [[nodiscard]] const Outcome* find(const Datum& name) const {
    const auto found = std::ranges::find_if(written, [&](const Outcome& one) { return same(one.name, name); });
    return found != written.end() ? &*found : nullptr;
  }
};

/// Something that a loop carries, or that is from outside and written inside.
struct Control::Slot {
  enum class Kind : std::uint8_t { passed_on, carried, written };
  Kind kind;  ///< what is passed on stays the same tensor or list, whatever is written to it
  Outcome initial;
  AbstractValue form;
};

/// Visits a copy of the block in place, and returns the names of its outputs.
std::vector<Datum> Control::run(const Datum& block, Data operands) {
  const Block copy = Copier(program_, budget_).copy(id_of(block));
  for (std::size_t i = 0; i < operands.size(); ++i) aliases_.rename(copy.inputs[i], operands[i]);
  for (const SourceNode& node : copy.nodes) visit_(node);
  return copy.outputs;
}

void Control::name_results(const SourceNode& node, Data names) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (node.results[i].kind == OPW_SOURCE) aliases_.rename(id_of(node.results[i]), names[i]);
  }
}

Control::Outcome Control::outcome_of(const Datum& name) { return {name, aliases_.read(name), aliases_.names_in(name)}; }

/// Within the arm's scope.
void Control::explore(const Datum& block, Arm& arm, Data operands) {
  for (const Datum& name : run(block, operands)) arm.outputs.push_back(outcome_of(name));
  for (const SourceId id : aliases_.written_from_inside()) arm.written.push_back(outcome_of(source_datum(id)));
}

Datum Control::store(Block block) {
  program_.blocks.push_back(std::move(block));
  return handle(OPW_BLOCK, program_.blocks.size() - 1);
}

// Branches

void Control::branch(const SourceNode& node) {
  for (const std::size_t block : {1, 2}) require_form(program_, node, block, 0, node.results.size());
  const auto block = [&](std::size_t arm) { return node.arguments[arm + 1].value; };
  const auto take = [&](std::size_t arm) { name_results(node, run(block(arm), {})); };
  if (const Datum& condition = node.arguments.front().value; is_literal(condition)) {
    take(real_value(condition) != 0 ? 0 : 1);
    return;
  }
  // An arm that raises becomes a check. That is most often the shorter one.
  const std::size_t problems = problems_.size();
  const auto length = [&](std::size_t arm) { return program_.blocks[id_of(block(arm))].nodes.size(); };
  const std::size_t first = length(1) < length(0) ? 1 : 0;
  std::array<Arm, 2> arms;
  for (const std::size_t arm : {first, 1 - first}) {
    try {
      const Aliases::Scope scope(aliases_, arms.at(arm).block.nodes);
      explore(block(arm), arms.at(arm), {});
    } catch (const Raised& raised) {
      problems_.resize(problems);
      rule_out(node.arguments.front().value, arm == 0, raised);
      take(1 - arm);
      return;
    }
  }
  aliases_.set_cause(&node);
  merge(node, arms);
}

/// Makes the model fail where the condition has this value, in the name of the node that raises there.
void Control::rule_out(const Datum& condition, bool value, const Raised& raised) {
  SourceNode check = raised.node;
  const bool has_text = !check.arguments.empty() && check.arguments.front().value.kind == OPW_STRING;
  const Datum text = has_text ? check.arguments.front().value : Datum{};
  check.op = host_operators::raise_if;
  check.arguments = {{{}, condition}, {{}, bool_datum(value)}, {{}, text}};
  check.results.clear();
  visit_(check);
}

void Control::merge(const SourceNode& node, std::array<Arm, 2>& arms) {
  SourceNode merged = node;
  merged.arguments.front().value = aliases_.read(node.arguments.front().value);
  merged.results.clear();
  std::vector<Outcome> afterwards;
  const auto meet = [&](const Datum& name, const Outcome& a, const Outcome& b) {
    AbstractValue form(program_, a.value);
    form.widen(b.value);
    for (std::size_t arm = 0; arm < 2; ++arm) {
      const Aliases::Scope scope(aliases_, arms.at(arm).block.nodes);
      form.spread(arm == 0 ? a.value : b.value, aliases_, arms.at(arm).block.outputs);
    }
    afterwards.push_back({name, form.instance(merged.results), a.possible_aliases});
    add_all(afterwards.back().possible_aliases, b.possible_aliases);
  };
  for (const Outcome& a : arms[0].written) {
    const Outcome* b = arms[1].find(a.name);
    meet(a.name, a, b != nullptr ? *b : outcome_of(a.name));
  }
  for (const Outcome& b : arms[1].written) {
    if (arms[0].find(b.name) == nullptr) meet(b.name, outcome_of(b.name), b);
  }
  for (std::size_t i = 0; i < node.results.size(); ++i) {
    if (node.results[i].kind != OPW_SOURCE) continue;
    if (aliases_.are_one(arms[0].outputs[i].name, arms[1].outputs[i].name)) {
      aliases_.rename(id_of(node.results[i]), arms[0].outputs[i].name);
    } else {
      aliases_.define(id_of(node.results[i]), {});
      meet(node.results[i], arms[0].outputs[i], arms[1].outputs[i]);
    }
  }
  for (std::size_t arm = 0; arm < 2; ++arm) merged.arguments[arm + 1].value = store(std::move(arms.at(arm).block));
  aliases_.output()->push_back(std::move(merged));
  for (const Outcome& outcome : afterwards) aliases_.hold(id_of(outcome.name), outcome.value, outcome.possible_aliases);
}

// Loops

bool Control::unroll(const SourceNode& node) {
  const Datum& count = node.arguments[0].value;
  const Datum& condition = node.arguments[1].value;
  const Datum& body = node.arguments[2].value;
  const auto is_true = [](const Datum& datum) { return is_literal(datum) && real_value(datum) != 0; };
  const bool never = (is_literal(condition) && !is_true(condition)) || (count.kind == OPW_INT && count.as.i <= 0);
  const bool counted = count.kind == OPW_INT && count.as.i <= most_unrolled_iterations && is_true(condition) &&
                       is_true(program_.blocks[id_of(body)].outputs.front()) &&
                       unrolled_size(program_, node) <= Budget::most_nodes;
  if (!never && !counted) return false;
  std::vector<Datum> names(1);  // the iteration's number or the condition, then what is carried
  for (const Argument& argument : std::views::drop(node.arguments, first_carried)) names.push_back(argument.value);
  for (std::int64_t i = 0; !never && i < count.as.i; ++i) {
    names.front() = int_datum(i);
    names = run(body, names);
  }
  name_results(node, Data(names).subspan(1));
  return true;
}

/// Visits the body with any instance of each slot's abstract value.
void Control::iteration(const Datum& body, const std::vector<Slot>& slots, Arm& arm) {
  const Aliases::Scope scope(aliases_, arm.block.nodes);
  std::vector<Datum> variables{source_datum(program_.add_value({.type = {.kind = OPW_SIZE, .dtype = i64}}))};
  arm.operands = variables;
  for (const Slot& slot : slots) {
    Datum name = slot.initial.name;
    if (slot.kind == Slot::Kind::carried) name = source_datum(aliases_.new_name());
    if (slot.kind != Slot::Kind::passed_on)
      aliases_.hold(id_of(name), slot.form.instance(variables), slot.initial.possible_aliases);
    if (slot.kind != Slot::Kind::written) arm.operands.push_back(name);
  }
  for (const Datum& variable : variables) arm.block.inputs.push_back(id_of(variable));
  try {
    explore(body, arm, arm.operands);
  } catch (const Raised&) {
    throw UnclearWrite("its body raises an exception whenever it runs");
  }
}

/// Makes the slots fit what an iteration left. False if they did already.
bool Control::widen(std::vector<Slot>& slots, const Arm& arm) {
  bool changed = false;
  for (std::size_t i = 0; i + 1 < arm.outputs.size(); ++i) {
    if (slots[i].kind != Slot::Kind::passed_on || aliases_.are_one(arm.operands[i + 1], arm.outputs[i + 1].name))
      continue;
    slots[i].kind = Slot::Kind::carried;
    changed = true;
  }
  if (changed) {  // the iteration took for one tensor what may be several, so it says nothing of what is written
    std::erase_if(slots, [](const Slot& slot) { return slot.kind == Slot::Kind::written; });
    return true;
  }
  for (const Outcome& written : arm.written) {
    const auto is_it = [&](const Slot& slot) {
      return slot.kind == Slot::Kind::written && same(slot.initial.name, written.name);
    };
    if (std::ranges::any_of(slots, is_it)) continue;
    const Outcome initial = outcome_of(written.name);
    slots.push_back({Slot::Kind::written, initial, AbstractValue(program_, initial.value)});
    changed = true;
  }
  for (std::size_t i = 0; i < slots.size(); ++i) {
    Slot& slot = slots[i];
    if (slot.kind == Slot::Kind::passed_on) continue;
    const Outcome& left = slot.kind == Slot::Kind::carried ? arm.outputs[i + 1] : *arm.find(slot.initial.name);
    changed = slot.form.widen(left.value) || changed;
    add_all(slot.initial.possible_aliases, left.possible_aliases);
  }
  return changed;
}

void Control::loop(const SourceNode& node) {
  const std::size_t carried = node.arguments.size() - std::min(first_carried, node.arguments.size());
  require_form(program_, node, 2, carried + 1, node.results.size() == carried ? carried + 1 : 0);
  if (unroll(node)) return;
  SourceNode merged = node;
  merged.arguments.resize(first_carried);
  merged.results.clear();
  for (const std::size_t i : {0, 1}) merged.arguments[i].value = aliases_.read(node.arguments[i].value);
  std::vector<Slot> slots;
  for (const Argument& argument : std::views::drop(node.arguments, first_carried)) {
    const Outcome initial = outcome_of(argument.value);
    slots.push_back({argument.value.kind == OPW_SOURCE ? Slot::Kind::passed_on : Slot::Kind::carried, initial,
                     AbstractValue(program_, initial.value)});
  }
  // Abstract values only get wider, so the passes end.
  const std::size_t problems = problems_.size();
  Arm arm;
  bool changed = true;
  for (int passes = 0; changed || passes < fewest_passes; ++passes) {
    problems_.resize(problems);
    arm = {};
    iteration(node.arguments[2].value, slots, arm);
    changed = widen(slots, arm);
  }

  aliases_.set_cause(&node);
  std::vector<Datum> initial;
  arm.block.outputs = {arm.outputs.front().value};
  for (std::size_t i = 0; i < slots.size(); ++i) {
    const Slot& slot = slots[i];
    const Datum name = slot.kind == Slot::Kind::written ? slot.initial.name : node.results[i];
    if (slot.kind == Slot::Kind::passed_on) {
      if (name.kind == OPW_SOURCE) aliases_.rename(id_of(name), slot.initial.name);
      continue;
    }
    slot.form.spread(slot.initial.value, aliases_, initial, true);
    const Datum last = slot.form.instance(merged.results);
    if (name.kind == OPW_SOURCE) {
      if (slot.kind == Slot::Kind::carried) aliases_.define(id_of(name), {});
      aliases_.hold(id_of(name), last, slot.initial.possible_aliases);
    }
    const Aliases::Scope scope(aliases_, arm.block.nodes);
    slot.form.spread((slot.kind == Slot::Kind::carried ? arm.outputs[i + 1] : *arm.find(name)).value, aliases_,
                     arm.block.outputs);
  }
  merged.arguments[2].value = store(std::move(arm.block));
  for (const Datum& value : initial) merged.arguments.push_back({{}, value});
  aliases_.output()->push_back(std::move(merged));
}

}  // namespace opweave::impl
