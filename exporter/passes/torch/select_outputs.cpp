// Cutting a program at modules or values, and exposing them as further outputs.
#include <algorithm>

#include "core/dispatch/host_operators.hpp"
#include "exporter/passes/common/passes.hpp"
#include "ir/torch/dependents.hpp"
#include "ir/torch/weights.hpp"
#include "support/modules.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// A node, in the order in which the program runs. A wrapper, such as torch.no_grad(), follows the nodes of its block.
struct Step {
  Block* block;
  std::size_t index;
  const Block* wrapped = nullptr;

  [[nodiscard]] SourceNode& node() const { return block->nodes[index]; }
};
using Steps = std::vector<Step>;

/// A value as it is after a step.
struct Tap {
  std::string name;
  SourceId value;
  std::size_t after;
};

void add_steps(Steps& steps, Program& program, Block& block, const Registry& registry) {
  for (std::size_t i = 0; i < block.nodes.size(); ++i) {
    Block* wrapped = nullptr;
    if (registry.entry(registry.declared(block.nodes[i].op), OPW_ENTRY_INLINE) != nullptr) {
      for (const Argument& argument : block.nodes[i].arguments) {
        if (argument.value.kind == OPW_BLOCK) wrapped = &program.blocks[id_of(argument.value)];
      }
    }
    if (wrapped != nullptr) add_steps(steps, program, *wrapped, registry);
    steps.push_back({&block, i, wrapped});
  }
}

bool may_be_tensor(const Program& program, SourceId id) {
  const opw_kind kind = program.values[id].type.kind;
  return kind != OPW_SIZE && kind != OPW_NUMBER;
}

std::vector<SourceId> tensors_of(const Program& program, const SourceNode& node) {
  std::vector<SourceId> ids = results_of(node);
  std::erase_if(ids, [&](SourceId id) { return !may_be_tensor(program, id); });
  return ids;
}

void mark_reads(const Program& program, const Datum& datum, std::vector<bool>& read) {
  std::vector<Datum> leaves;
  add_leaves(program, datum, leaves);
  for (const Datum& leaf : leaves) {
    if (leaf.kind == OPW_SOURCE) read[id_of(leaf)] = true;
  }
}

/// By id, the values that the rest of the program computes with.
std::vector<bool> read_outside(const Program& program, const Steps& steps, std::string_view module) {
  std::vector<bool> read(program.values.size());
  for (const ProgramOutput& output : program.outputs) mark_reads(program, output.value, read);
  for (const Step& step : steps) {
    const SourceNode& node = step.node();
    // torch.export asks for a size, or asserts one, wherever it is first known: that is no use of the tensor.
    if (is_within(node.meta("module"), module) || tensors_of(program, node).empty()) continue;
    for (const Argument& argument : node.arguments) {
      if (step.wrapped == nullptr || argument.value.kind != OPW_BLOCK) mark_reads(program, argument.value, read);
    }
    if (step.wrapped == nullptr) continue;
    for (const Datum& output : step.wrapped->outputs) mark_reads(program, output, read);
  }
  return read;
}

/// An in-place operator need not be declared: its namespace's trait then names its functional form.
bool may_write(const SourceNode& node, const Registry& registry) {
  if (const Record* record = registry.declared(node.op); record != nullptr && record->name == node.op)
    return registry.schema(*record).writes();
  return registry.namespace_variants(node.op) != nullptr;
}

/// The first argument, if the node's result is that very tensor: as it was, or changed in place.
std::optional<SourceId> tensor_passed_on(const Program& program, const SourceNode& node, const Registry& registry) {
  const Record* record = registry.declared(node.op);
  const std::vector<SourceId> results = results_of(node);
  if (results.size() != 1 || node.arguments.empty()) return std::nullopt;
  const bool may_alias = may_write(node, registry) ||
                         (record != nullptr &&
                          (registry.entry(record, OPW_ENTRY_ALIASES) != nullptr || registry.schema(*record).is_view()));
  const Datum& first = node.arguments.front().value;
  if (!may_alias || first.kind != OPW_SOURCE) return std::nullopt;
  const RecordedType& from = program.values[id_of(first)].type;
  const RecordedType& to = program.values[results.front()].type;
  const bool same = from.shape && from.dtype == to.dtype && from.shape == to.shape && from.strides == to.strides;
  return same ? std::optional(id_of(first)) : std::nullopt;
}

/// By id, the module's values that are its inputs under a new name. After an operator that returns its argument, such
/// as a cast that changes nothing, PyTorch uses that name outside the module too.
std::vector<bool> renamed_inputs(const Program& program, const Steps& steps, std::string_view module,
                                 const Registry& registry) {
  std::vector<bool> computed(program.values.size());
  std::vector<bool> renamed(program.values.size());
  for (const Step& step : steps) {
    if (!is_within(step.node().meta("module"), module)) continue;
    const std::optional<SourceId> source = tensor_passed_on(program, step.node(), registry);
    const bool is_input = source && !computed[*source] && !program.values[*source].data;
    for (const SourceId id : results_of(step.node())) (is_input ? renamed : computed)[id] = true;
  }
  return renamed;
}

/// A program does not record what a module returned, so these are its tensors that are used outside it, or else its
/// last one. Its inputs count only if it ends with them.
std::vector<Tap> results_of_module(const Program& program, const Steps& steps, const std::string& module,
                                   const Registry& registry) {
  const std::vector<bool> read = read_outside(program, steps, module);
  const std::vector<bool> renamed = renamed_inputs(program, steps, module, registry);
  std::vector<Tap> taps;
  std::optional<Tap> last;
  std::size_t call = 0;  // the first tap of the current call
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const std::vector<SourceId> tensors = tensors_of(program, steps[i].node());
    if (tensors.empty()) continue;
    if (!is_within(steps[i].node().meta("module"), module)) {
      call = taps.size();
      continue;
    }
    last = {module, tensors.front(), i};
    for (const SourceId id : tensors) {
      if (read[id]) taps.push_back({module, id, i});
    }
    // The module may write into a result, through a view, until it returns.
    for (Tap& tap : std::span(taps).subspan(call)) tap.after = i;
  }
  if (!last) return {};
  const auto is_input = [&](const Tap& tap) { return renamed[tap.value]; };
  // A module that ends by writing into its input, perhaps through a view, returns that input.
  const bool writes = may_write(steps[last->after].node(), registry);
  if (!is_input(*last) && !(writes && std::ranges::all_of(taps, is_input))) std::erase_if(taps, is_input);
  return taps.empty() ? std::vector{*last} : taps;
}

/// Names are unique only within a block, so the first one counts.
std::vector<Tap> results_of_node(const Program& program, const Steps& steps, const std::string& name) {
  std::vector<Tap> taps;
  for (std::size_t i = 0; i < steps.size() && taps.empty(); ++i) {
    for (const SourceId id : results_of(steps[i].node())) {
      if (steps[i].node().name == name || program.values[id].name == name) taps.push_back({name, id, i});
    }
  }
  return taps;
}

[[noreturn]] void reject_unknown(const Steps& steps, const std::string& name, std::string_view verb) {
  std::set<std::string> names;
  for (const Step& step : steps) add_modules(names, step.node().meta("module"));
  // A model is often saved inside a wrapper, which its author forgets to name.
  const auto wrapped = std::ranges::find_if(names, [&](const std::string& path) { return path.ends_with('.' + name); });
  std::string hint = wrapped != names.end() ? cat("; did you mean '", *wrapped, "'?") : "";
  for (const Step& step : steps) names.emplace(step.node().name);
  if (hint.empty()) hint = suggestion(name, {names.begin(), names.end()});
  throw ExportError(Diagnostic::bad_interface,
                    cat("cannot ", verb, " '", name, "': no module or value of that name computes anything", hint));
}

void add_taps(std::vector<Tap>& taps, const Program& program, const Steps& steps, const std::string& name,
              std::string_view verb, const Registry& registry) {
  std::vector<Tap> found = results_of_module(program, steps, name, registry);
  if (found.empty() && !name.empty()) found = results_of_node(program, steps, name);
  if (found.empty()) reject_unknown(steps, name, verb);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (found.size() > 1) found[i].name += cat('_', i);
    const auto is_same = [&](const Tap& tap) { return tap.name == found[i].name && tap.value == found[i].value; };
    if (std::ranges::none_of(taps, is_same)) taps.push_back(found[i]);
  }
}

/// Drops the outputs, and the steps from `end` on, with the updates that those compute. The wrappers around the last
/// step stay, without results.
void truncate(Program& program, const Steps& steps, std::size_t end) {
  std::vector<bool> dropped(program.values.size());
  for (const Step& step : std::span(steps).subspan(end)) {
    for (const SourceId id : results_of(step.node())) dropped[id] = true;
  }
  Block* block = steps[end - 1].block;
  block->nodes.resize(steps[end - 1].index + 1);
  for (const Step& step : std::span(steps).subspan(end)) {
    if (step.wrapped != block) continue;
    block->outputs.clear();
    step.node().results.clear();
    block = step.block;
    block->nodes.resize(step.index + 1);
  }
  program.outputs.clear();
  std::erase_if(program.updates,
                [&](const Update& update) { return update.value.kind == OPW_SOURCE && dropped[id_of(update.value)]; });
}

void add_outputs(Program& program, const Steps& steps, const std::vector<Tap>& taps) {
  std::multimap<std::size_t, SourceNode, std::greater<>> snapshots;
  for (const Tap& tap : taps) {
    Datum output = source_datum(tap.value);
    if (RecordedType type = program.values[tap.value].type; type.kind == OPW_TENSOR) {
      SourceNode snapshot;
      snapshot.op = host_operators::snapshot;  // so that a later write does not reach the output
      snapshot.arguments = {{{}, output}};
      snapshot.name = program.arena->copy(tap.name);
      output = source_datum(program.add_value({tap.name, std::move(type)}));
      snapshot.results = {output};
      snapshots.emplace(tap.after, std::move(snapshot));
    }
    program.outputs.push_back({tap.name, output});
  }
  for (auto& [after, snapshot] : snapshots) {
    std::vector<SourceNode>& nodes = steps[after].block->nodes;
    nodes.insert(nodes.begin() + static_cast<std::ptrdiff_t>(steps[after].index) + 1, std::move(snapshot));
  }
}

void tap_outputs(Program& program, const Registry& registry, const Config& config) {
  Steps steps;
  add_steps(steps, program, program.blocks.front(), registry);
  std::vector<Tap> taps;
  for (const std::string& name : config.cut) add_taps(taps, program, steps, name, "cut at", registry);
  for (const std::string& name : config.expose) add_taps(taps, program, steps, name, "expose", registry);
  if (!config.cut.empty()) truncate(program, steps, std::ranges::max(taps, {}, &Tap::after).after + 1);
  // A lone output would be numbered once it has company.
  if (program.outputs.size() == 1 && program.outputs.front().name.empty()) program.outputs.front().name = "output";
  add_outputs(program, steps, taps);
}

/// For a weight that it cannot read, a reader may give a scalar whose storage fails with the reason. That reason is
/// told now, if the outputs need the weight. So is the lack of bytes, unless the model is to hold none.
void check_needed_weights(const Program& program, const Registry& registry, bool needs_bytes) {
  const std::vector<bool> live = live_values(program, [&](const SourceNode& node) {
    const Record* record = registry.declared(node.op);
    return record == nullptr || node.results.empty() || registry.schema(*record).writes() ||
           std::ranges::any_of(node.arguments, [](const Argument& given) { return given.value.kind == OPW_BLOCK; });
  });
  for (SourceId id = 0; id < program.values.size(); ++id) {
    const TensorPtr& data = program.values[id].data;
    if (!live[id] || !data || data->numel() == 0) continue;
    std::array<std::byte, sizeof(double)> first{};
    if (is_declared_weight(program.values[id]) ? needs_bytes : data->shape().empty()) data->read(0, 1, first.data());
  }
}

}  // namespace

bool select_outputs(Program& program, PassContext& cx) {
  if (!cx.config.cut.empty() || !cx.config.expose.empty()) tap_outputs(program, cx.registry, cx.config);
  check_needed_weights(program, cx.registry, cx.config.export_params);
  return true;
}

}  // namespace opweave::impl
