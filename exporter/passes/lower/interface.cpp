#include "exporter/passes/lower/interface.hpp"

#include "core/dispatch/operands.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

std::string key_text(const Datum& key) { return key.kind == OPW_STRING ? std::string(text_of(key)) : cat(key.as.i); }

}  // namespace

std::string Interface::unique(std::string name) {
  while (!names_.insert(name).second) name += "_";
  return name;
}

void Interface::note_pairs(const Datum& datum, const std::string& name) {
  if (datum.kind != OPW_COMPLEX_TENSOR) return;
  dispatcher_.warn(Diagnostic::rule_warning,
                   cat("'", name, "' is complex; the ONNX model has it as pairs of reals along a last axis"));
}

Value* Interface::add_input(SourceId id, const std::string& name, Type type) {
  Value* value = builder_.input(std::move(type));
  value->name = unique(name);
  return inputs_[id] = value;
}

Datum Interface::integer_input(Value* value, const std::optional<Sym>& size) {
  const Sym given = builder_.size_from(value);
  if (!size) return size_datum(given);
  const bool is_new = !builder_.can_compute(*size);
  if (is_new) builder_.define(*size, given);
  dispatcher_.conditions.require({.formula = is_new ? compare(given, ">=", 0) : compare(given, "==", *size),
                                  .text = is_new ? cat(value->name, " >= 0") : cat(value->name, " == ", size->text()),
                                  .reason = "the integer stands for a size",
                                  .severity = Severity::note});
  return size_datum(*size);
}

void Interface::add_inputs(std::vector<std::optional<Datum>>& values) {
  // Until it is checked, a size that repeats another or follows from others has a symbol of its own.
  std::set<const Expr*> given;
  std::vector<Type> declared;
  for (const ProgramInput& input : program_.inputs) {
    Type type = declared.emplace_back(graph_type(program_.values[input.value].type, *program_.symbols));
    for (std::size_t axis = 0; type.dims && axis < type.dims->size(); ++axis) {
      Sym& size = (*type.dims)[axis];
      if (!size.known() && !(is_symbol(size) && given.insert(size.expr()).second)) size = program_.symbols->symbol({});
    }
    const Value* value = add_input(input.value, input.name.empty() ? "input" : input.name, std::move(type));
    values[input.value] = as_recorded(value, program_.values[input.value].type);
    note_pairs(*values[input.value], value->name);
  }
  for (const ProgramInput& input : program_.inputs) {
    const RecordedType& type = program_.values[input.value].type;
    if (type.kind == OPW_SIZE) values[input.value] = integer_input(inputs_.at(input.value), type.value);
  }
  std::vector<Value*> checked = builder_.graph()->inputs;
  for (const EqualSize& equal : program_.equal_sizes) {
    checked[equal.input] = dispatcher_.conditions.require(equal, checked[equal.input]);
  }
  for (std::size_t i = 0; i < declared.size(); ++i) {
    const SourceId id = program_.inputs[i].value;
    checked[i]->type = inputs_.at(id)->type = declared[i];
    if (checked[i] != inputs_.at(id)) values[id] = as_recorded(checked[i], program_.values[id].type);
  }
  for (const Condition& condition : program_.conditions) dispatcher_.conditions.require(condition);

  for (const Update& update : program_.updates) add_weight(update.target, values);
}

void Interface::add_weight(SourceId id, std::vector<std::optional<Datum>>& values) {
  const SourceValue& weight = program_.values[id];
  if (!weight.data || values[id]) return;
  Value* value = add_input(id, weight.name, graph_type(weight.type, *program_.symbols));
  value->data = weight.data;
  values[id] = as_recorded(value, weight.type);
}

void Interface::add_output(const std::string& name, const Datum& datum) {
  if (datum.kind == OPW_NONE || datum.kind == OPW_STRING) return;
  if (is_container(datum)) {
    const Data items = items_of(datum);
    const bool keyed = datum.kind == OPW_DICT;
    for (std::size_t i = keyed ? 1 : 0; i < items.size(); i += keyed ? 2 : 1) {
      const std::string key = keyed ? key_text(items[i - 1]) : cat(i);
      add_output(keyed && name == "output" ? key : cat(name, "_", key), items[i]);
    }
    return;
  }
  note_pairs(datum, name);
  builder_.model().main().outputs.push_back(to_output(builder_, datum));
  builder_.model().output_names.push_back(unique(name));
}

void Interface::add_update(SourceId target, const Datum& value) {
  Model& model = builder_.model();
  const std::string& name = name_of(target);
  add_output(cat("new_", name), value);
  model.updates.emplace_back(inputs_.at(target), model.output_names.size() - 1);
  const std::string& output = model.output_names.back();
  dispatcher_.warn(
      Diagnostic::state,
      program_.values[target].data
          ? cat("the program writes to '", name, "': it is an input that defaults to its saved value, and the output '",
                output, "' is to be fed back")
          : cat("the program writes to its input '", name, "'; the new value is the output '", output, "'"));
}

}  // namespace opweave::impl
