#include "exporter/passes/torch/functionalize/abstract_value.hpp"

#include "core/dispatch/host_operators.hpp"

namespace opweave::impl {
namespace {

bool is_unset(const Datum& value) { return value.kind == OPW_TUPLE && value.count == 0; }

bool are_equal(const RecordedType& a, const RecordedType& b) {
  return a.kind == b.kind && a.dtype == b.dtype && a.shape == b.shape && a.value == b.value &&
         a.may_be_unfilled == b.may_be_unfilled;
}

bool is_empty_vector(const RecordedType& type) {
  return type.kind == OPW_TENSOR && type.shape && type.shape->size() == 1 &&
         type.shape->front() == Sym(std::int64_t{0});
}

/// The type that holds an empty vector too, with 0 for each size that is not static.
RecordedType or_unfilled(RecordedType type, RecordedDims shape) {
  for (std::optional<Sym>& size : shape) {
    if (size && !size->known()) size.reset();
  }
  shape.front().reset();
  type.shape = std::move(shape);
  type.may_be_unfilled = true;
  return type;
}

/// Anything of a type.
Datum blank(const RecordedType& type, Aliases& aliases, Arena& arena) {
  if (type.kind == OPW_SIZE) return int_datum(0);
  if (type.kind == OPW_NUMBER) return type.dtype == boolean ? bool_datum(false) : float_datum(0);
  if (type.kind != OPW_TENSOR) return arena.list({});
  std::vector<Datum> shape;
  for (const std::optional<Sym>& size : type.shape.value_or(RecordedDims{}))
    shape.push_back(size_datum(size.value_or(0)));
  return aliases.add(host_operators::full, {arena.list(shape), int_datum(0), dtype_datum(type.dtype)}, {{}}).front();
}

}  // namespace

RecordedType common_type(RecordedType a, const RecordedType& b) {
  if (a.kind != b.kind) return {};
  if (a.kind == OPW_SEQUENCE && (a.dtype == undefined || b.dtype == undefined)) return a.dtype == undefined ? b : a;
  if (a.dtype != b.dtype) return {};
  if (a.value != b.value) a.value.reset();
  if (is_empty_vector(a) && b.shape && b.shape->size() > 1) return or_unfilled(a, *b.shape);
  if (is_empty_vector(b) && a.shape && a.shape->size() > 1) return or_unfilled(a, *a.shape);
  a.may_be_unfilled = a.may_be_unfilled || b.may_be_unfilled;
  if (!a.shape || !b.shape || a.shape->size() != b.shape->size())
    return {.kind = a.kind, .dtype = a.dtype, .value = a.value, .may_be_unfilled = a.may_be_unfilled};
  for (std::size_t i = 0; i < a.shape->size(); ++i) {
    if ((*a.shape)[i] != (*b.shape)[i]) (*a.shape)[i].reset();
  }
  return a;
}

AbstractValue::AbstractValue(Program& program, const Datum& value) : program_(&program), fixed_(value) {
  if (!is_container(value)) return;
  for (const Datum& item : items_of(value)) items_.emplace_back(program, item);
}

RecordedType AbstractValue::type() const {
  if (variable_) return *variable_;
  if (fixed_.kind == OPW_SOURCE) {
    const RecordedType& type = program_->values[id_of(fixed_)].type;
    return {.kind = type.kind,
            .dtype = type.dtype,
            .shape = type.shape,
            .value = type.value,
            .may_be_unfilled = type.may_be_unfilled};
  }
  if (fixed_.kind == OPW_INT) return {.kind = OPW_SIZE, .dtype = i64, .value = fixed_.as.i};
  if (is_literal(fixed_)) return {.kind = OPW_NUMBER, .dtype = fixed_.kind == OPW_BOOL ? boolean : f64};
  if (fixed_.kind != OPW_LIST) return {};
  RecordedType sequence{.kind = OPW_SEQUENCE};
  for (const AbstractValue& item : items_) {
    RecordedType element = item.type();
    if (element.kind != OPW_TENSOR || element.dtype == undefined || element.may_be_unfilled) return {};
    element.kind = OPW_SEQUENCE;
    sequence = common_type(sequence, element);
  }
  return sequence;
}

/// Beside an unset value, whatever is computed must be a variable, and one for which a blank will do.
bool AbstractValue::loosen() {
  bool changed = false;
  for (AbstractValue& item : items_) changed = item.loosen() || changed;
  if (!variable_ && fixed_.kind != OPW_SOURCE) return changed;
  RecordedType loose = type();
  loose.value.reset();
  for (std::size_t i = 0; loose.shape && i < loose.shape->size(); ++i) {
    if (std::optional<Sym>& size = (*loose.shape)[i]; size && !size->known()) size.reset();
  }
  changed = !variable_ || !are_equal(*variable_, loose);
  variable_ = loose;
  return changed;
}

bool AbstractValue::widen(const Datum& value) {
  if (is_unset(value)) return loosen();
  if (!variable_ && is_unset(fixed_)) {
    *this = AbstractValue(*program_, value);
    loosen();
    return true;
  }
  if (!variable_ && fixed_.kind == value.kind) {
    if (!is_container(value) && same(fixed_, value)) return false;
    if (is_container(value) && value.count == items_.size()) {
      bool changed = false;
      for (std::size_t i = 0; i < items_.size(); ++i) changed = items_[i].widen(items_of(value)[i]) || changed;
      return changed;
    }
  }
  const RecordedType wider = common_type(type(), AbstractValue(*program_, value).type());
  const bool changed = !variable_ || !are_equal(*variable_, wider);
  variable_ = wider;
  items_.clear();
  return changed;
}

Datum AbstractValue::instance(std::vector<Datum>& variables) const {
  if (variable_) return variables.emplace_back(source_datum(program_->add_value({.type = *variable_})));
  if (!is_container(fixed_)) return fixed_;
  std::vector<Datum> items;
  items.reserve(items_.size());
  for (const AbstractValue& item : items_) items.push_back(item.instance(variables));
  return program_->arena->container(fixed_.kind, items);
}

void AbstractValue::spread(const Datum& value, Aliases& aliases, std::vector<Datum>& parts, bool as_lists) const {
  for (std::size_t i = 0; i < items_.size(); ++i) {
    items_[i].spread(is_unset(value) ? value : items_of(value)[i], aliases, parts, as_lists);
  }
  if (!variable_) return;
  const bool unfilled = variable_->may_be_unfilled && is_empty_vector(AbstractValue(*program_, value).type());
  const Datum part = is_unset(value) || unfilled ? blank(*variable_, aliases, *program_->arena) : value;
  const bool converts = variable_->kind == OPW_SEQUENCE && is_container(part) && !as_lists;
  parts.push_back(
      converts ? aliases.add(host_operators::sequence, {part, dtype_datum(variable_->dtype)}, {*variable_}).front()
               : part);
}

}  // namespace opweave::impl
