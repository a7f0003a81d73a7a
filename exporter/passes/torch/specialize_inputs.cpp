#include <algorithm>
#include <cctype>
#include <set>

#include "exporter/passes/common/passes.hpp"
#include "exporter/passes/torch/sizes/input_sizes.hpp"
#include "support/errors.hpp"
#include "support/location.hpp"
#include "support/numbers.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw ExportError(Diagnostic::bad_interface, cat(parts...));
}

std::optional<std::int64_t> number_in(std::string_view word) { return parsed_number<std::int64_t>(word); }

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

/// PyTorch's own names, such as s77, change from version to version and say nothing.
bool is_numbered(std::string_view name) { return name.empty() || (name.front() == 's' && number_in(name.substr(1))); }

/// The entries of a config map, by the position of the input that each names.
template <class T>
std::vector<const T*> by_input(const std::map<std::string, T>& chosen, const Program& program,
                               std::string_view option) {
  std::vector<std::string> names;
  names.reserve(program.inputs.size());
  for (const ProgramInput& input : program.inputs) names.push_back(input.name);
  std::vector<const T*> found(names.size());
  for (const auto& [key, value] : chosen) {
    auto position = static_cast<std::size_t>(std::ranges::find(names, key) - names.begin());
    if (position == names.size()) position = static_cast<std::size_t>(number_in(key).value_or(-1));
    if (position >= names.size())
      refuse(option, ": there is no input '", key, "' among ", join(names, ", "), suggestion(key, names));
    if (found[position] != nullptr) refuse(option, ": the input '", names[position], "' is given twice");
    found[position] = &value;
  }
  return found;
}

/// One size of one input.
struct Slot {
  std::size_t input;
  std::size_t axis;
  std::string place;  ///< for messages
  std::string default_name;
  std::optional<Sym>* size;
  std::optional<std::string> choice;
  const InputSize* dynamic = nullptr;  ///< null if the file fixes the size or does not record it

  [[nodiscard]] bool is_tied() const { return dynamic != nullptr && dynamic->tie.has_value(); }
  /// What it is in the own symbols, as far as the model relies on that.
  [[nodiscard]] Sym form() const { return is_tied() ? dynamic->assumed : dynamic->own; }
};

/// Gives each size of each input its number or its symbol.
class SizeSpecializer {
 public:
  SizeSpecializer(Program& program, const SizeAnalysis& analysis, std::vector<Slot> slots)
      : program_(program), analysis_(analysis), slots_(std::move(slots)) {}

  void run() {
    pass_on_choices();
    // Choices go before defaults, and plain symbols before the expressions that follow from them.
    std::vector<Slot> ordered = slots_;
    std::ranges::stable_sort(ordered, {}, [](const Slot& slot) {
      return (slot.choice ? 0 : 2) + (slot.dynamic != nullptr && !is_symbol(slot.form()) ? 1 : 0);
    });
    for (const Slot& slot : ordered) *slot.size = specialize(slot);
    for (const Slot& slot : slots_) {
      if (slot.dynamic != nullptr) own_to_final_[slot.dynamic->own.expr()->id] = **slot.size;
    }
    for (const auto& [id, own] : analysis_.recorded_to_own) program_.bindings[id] = replace(own, own_to_final_);
    note_equal_sizes();
    state_conditions();
  }

 private:
  /// A number for one size also fixes those that the capture merged with it, and a name from the file is a choice.
  void pass_on_choices() {
    Bindings numbers;
    for (const Slot& slot : slots_) {
      const auto number = slot.dynamic != nullptr && slot.choice ? number_in(*slot.choice) : std::nullopt;
      if (number && !substitute(slot.dynamic->recorded, numbers)) solve(slot.dynamic->recorded, *number, numbers);
      program_.sizes_were_fixed = program_.sizes_were_fixed || number.has_value();
    }
    std::map<const Expr*, std::string> renamed;
    for (const Slot& slot : slots_) {
      if (slot.dynamic != nullptr && slot.choice) renamed.emplace(slot.dynamic->recorded.expr(), *slot.choice);
    }
    for (Slot& slot : slots_) {
      if (slot.dynamic == nullptr || slot.choice) continue;
      const Sym recorded = slot.dynamic->recorded;
      if (const std::optional<Sym> number = substitute(recorded, numbers); number && number->value() >= 0) {
        slot.choice = number->text();
      } else if (is_symbol(recorded) && !is_numbered(recorded.text())) {
        slot.choice = renamed.try_emplace(recorded.expr(), recorded.text()).first->second;
      }
    }
  }

  Sym chosen(const Slot& slot, std::int64_t lowest) {
    if (const auto number = slot.choice ? number_in(*slot.choice) : std::nullopt) return *number;
    std::string name = slot.choice.value_or(slot.default_name);
    while (!slot.choice && named_.contains(name)) name += "_";
    if (!named_.contains(name)) {
      const Sym symbol = program_.symbols->symbol(name, lowest);
      named_.emplace(name, symbol);
      program_.bindings.emplace(symbol.expr()->id, symbol);
    }
    return named_.at(name);
  }

  Sym specialize(const Slot& slot) {
    if (slot.dynamic == nullptr) {
      if (!*slot.size) return chosen(slot, 0);
      if (slot.choice && *slot.choice != (*slot.size)->text()) {
        refuse(slot.place, " is fixed at ", (*slot.size)->text(), " in this program and cannot be ", *slot.choice,
               "; export it from PyTorch with that size, or with dynamic_shapes");
      }
      return **slot.size;
    }
    const std::optional<Sym> specialized = substitute(slot.form(), own_to_final_);
    if (specialized && (!slot.choice || without_spaces(*slot.choice) == without_spaces(specialized->text())))
      return *specialized;
    const Sym size = chosen(slot, slot.dynamic->lowest);
    if (!specialized) solve(slot.form(), size, own_to_final_);
    return size;
  }

  /// Sizes that share a symbol, or follow from others, are compared when the model runs, unless an operator does that.
  void note_equal_sizes() {
    std::map<const Expr*, std::set<std::size_t>> groups;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const Slot& slot = slots_[i];
      const Sym size = **slot.size;
      if (size.known() || program_.values[program_.inputs[slot.input].value].type.kind == OPW_SIZE) continue;
      std::set<std::size_t>& checked = groups[size.expr()];
      const bool gives_the_symbol = checked.empty() && is_symbol(size);
      if (!checked.insert(slot.dynamic != nullptr ? slot.dynamic->group : slots_.size() + i).second || gives_the_symbol)
        continue;
      Condition condition =
          slot.is_tied() ? *slot.dynamic->tie : Condition{.reason = "both sizes were given that name"};
      condition.text = cat(program_.inputs[slot.input].name, ".shape[", slot.axis, "] == ", formula_of(size).text());
      condition.formula = truth(true);
      program_.equal_sizes.push_back({slot.input, slot.axis, size, std::move(condition)});
    }
  }

  /// `condition` in the final sizes. Throws ExportError if they break it.
  [[nodiscard]] Formula specialized(const Condition& condition, std::string_view who) const {
    Formula formula = truth(false);
    try {
      formula = replace(condition.formula, own_to_final_);
    } catch (const Decline& decline) {
      refuse("--shape: with these sizes ", decline.what(), ", in ", condition.formula.text());
    }
    if (formula != truth(false)) return formula;
    const std::string place = describe(condition.location);
    refuse("--shape: ", who, " valid only where ", condition.formula.text(), ", which these sizes break",
           place.empty() ? "" : cat(" (", place, ")"), condition.reason.empty() ? "" : ": ", condition.reason,
           "; choose other sizes, or capture the model with an example of these");
  }

  void state_conditions() {
    std::vector<Condition> conditions = analysis_.conditions;
    for (const InputSize& size : analysis_.sizes) {
      if (size.tie) conditions.push_back(*size.tie);
    }
    for (Condition& condition : conditions) {
      condition.formula = specialized(condition, "the model is");
      condition.text = condition.formula.text();
      if (condition.formula != truth(true)) program_.conditions.push_back(std::move(condition));
    }
    for (const Condition& demand : analysis_.preconditions)
      std::ignore = specialized(demand, "an operator of the program is");
    for (const Formula& comparison : analysis_.comparisons) {
      try {
        const Formula formula = replace(comparison, own_to_final_);
        if (!symbols_in(formula).empty()) program_.comparisons.push_back(formula);
      } catch (const Decline&) {
        continue;  // it has no value at these sizes
      }
    }
  }

  Program& program_;
  const SizeAnalysis& analysis_;
  std::vector<Slot> slots_;
  Bindings own_to_final_;
  std::map<std::string, Sym> named_;
};

/// Fills in what the file does not record, from the config and the example.
void complete_type(RecordedType& type, const ProgramInput& input, const Program& program,
                   const std::vector<std::string>* shape, const std::string* dtype_name) {
  const bool has_example = input.example && input.example->kind == OPW_SOURCE;
  const RecordedType example = has_example ? program.values[id_of(*input.example)].type : RecordedType{};
  if (type.kind == OPW_NONE) type.kind = OPW_TENSOR;
  if (type.kind == OPW_SIZE) type.dtype = i64;
  if (dtype_name != nullptr) {
    const std::optional<DType> dtype = dtype_named(*dtype_name);
    if (!dtype)
      throw ExportError(Diagnostic::bad_config,
                        cat("--dtype: there is no dtype '", *dtype_name, "'; try f32, i64 or bool"));
    if (type.dtype != undefined && type.dtype != *dtype) {
      refuse("--dtype: the input '", input.name, "' is ", type.dtype, " in this program and cannot be ", *dtype);
    }
    type.dtype = *dtype;
  }
  if (type.dtype == undefined) type.dtype = example.dtype;
  const bool needs_shape = type.kind == OPW_TENSOR && !type.shape;
  if (needs_shape) type.shape = shape != nullptr ? RecordedDims(shape->size()) : example.shape;

  std::vector<std::string> flags;
  if (needs_shape && !type.shape) flags.push_back(cat("--shape ", input.name, "=batch,3,224,224"));
  if (type.dtype == undefined) flags.push_back(cat("--dtype ", input.name, "=f32"));
  if (!flags.empty())
    refuse("the file does not record the type of the input '", input.name, "'; state it, as in ", join(flags, " "));
  const std::size_t rank = type.kind == OPW_SIZE ? 1 : type.shape.value_or(RecordedDims{}).size();
  if (shape != nullptr && shape->size() != rank) {
    refuse("--shape: the input '", input.name, "' has ", rank, " sizes, not ", shape->size());
  }
}

/// A list of which the file records nothing becomes one input for each item that the config names: NAME_0, NAME_1...
void expand_lists(Program& program, const Config& config) {
  for (const ProgramInput& input : std::exchange(program.inputs, {})) {
    const RecordedType& type = program.values[input.value].type;
    if (type.kind != OPW_SEQUENCE || type.dtype != undefined) {
      program.inputs.push_back(input);
      continue;
    }
    std::vector<Datum> items;
    const auto next_name = [&] { return cat(input.name, "_", items.size()); };
    while (config.shapes.contains(next_name())) {
      const SourceId item = program.add_value({.name = next_name()});
      program.inputs.push_back({next_name(), item});
      items.push_back(source_datum(item));
    }
    if (items.empty()) {
      refuse("the file does not record the length of the list '", input.name, "'; state each item, as in --shape ",
             input.name, "_0=batch,3 --dtype ", input.name, "_0=f32 --shape ", input.name, "_1=batch,3 --dtype ",
             input.name, "_1=f32");
    }
    for (SourceNode& node : program.blocks.front().nodes) {
      for (Argument& argument : node.arguments) {
        if (same(argument.value, source_datum(input.value))) argument.value = program.arena->list(items);
      }
    }
  }
}

/// The numbers of the nodes that are left after a cut.
std::set<std::size_t> kept_nodes(const Program& whole, PassContext& cx) {
  std::optional<Program> cut;
  if (!cx.config.cut.empty()) select_outputs(cut.emplace(whole), cx);
  std::set<std::size_t> numbers;
  for (const Block& block : (cut ? *cut : whole).blocks) {
    for (const SourceNode& node : block.nodes) numbers.insert(node.number);
  }
  return numbers;
}

}  // namespace

bool specialize_inputs(Program& program, PassContext& cx) {
  const Config& config = cx.config;
  expand_lists(program, config);
  const bool assumes = !program.assumptions.ranges.empty() || !program.assumptions.guards.empty();
  const SizeAnalysis analysis =
      assumes ? analyze_sizes(program, cx.registry, cx.target, kept_nodes(program, cx)) : SizeAnalysis{};
  const auto shapes = by_input(config.shapes, program, "--shape");
  const auto dtypes = by_input(config.dtypes, program, "--dtype");
  std::vector<Slot> slots;
  auto dynamic = analysis.sizes.begin();
  for (std::size_t i = 0; i < program.inputs.size(); ++i) {
    const ProgramInput& input = program.inputs[i];
    RecordedType& type = program.values[input.value].type;
    complete_type(type, input, program, shapes[i], dtypes[i]);
    const auto add = [&](std::size_t axis, std::string place, std::string name, std::optional<Sym>& size) {
      slots.push_back({i, axis, std::move(place), std::move(name), &size});
      if (shapes[i] != nullptr) slots.back().choice = (*shapes[i])[axis];
      if (dynamic != analysis.sizes.end() && dynamic->input == i && dynamic->axis == axis)
        slots.back().dynamic = &*dynamic++;
      // It follows the earlier input's size through the bindings.
      if (input.shares_sizes && assumes && slots.back().dynamic == nullptr && size && !size->known()) slots.pop_back();
    };
    if (type.kind == OPW_SIZE && (type.value || shapes[i] != nullptr)) {
      add(0, cat("the input '", input.name, "'"), input.name, type.value);
    }
    for (std::size_t axis = 0; type.kind != OPW_SIZE && type.shape && axis < type.shape->size(); ++axis) {
      add(axis, cat("size ", axis, " of the input '", input.name, "'"), cat(input.name, "_dim", axis),
          (*type.shape)[axis]);
    }
  }
  SizeSpecializer(program, analysis, std::move(slots)).run();
  apply_bindings(program);
  std::erase_if(program.blocks.front().nodes,
                [&](const SourceNode& node) { return analysis.assertions.contains(node.number); });
  for (const std::string& statement : analysis.unreadable) {
    cx.problems.push_back({.id = Diagnostic::shape_assumption,
                           .severity = Severity::warning,
                           .message = cat("the program assumes ", statement, ", which the ONNX model cannot check")});
  }
  program.assumptions = {};
  return true;
}

}  // namespace opweave::impl
