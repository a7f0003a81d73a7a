#include "attributes.hpp"

#include <ATen/ops/scalar_tensor.h>

namespace opweave::torchscript {
namespace {

namespace jit = torch::jit;

bool holds_container(const c10::IValue& value) {
  if (value.isTuple()) return std::ranges::any_of(value.toTupleRef().elements().asArrayRef(), holds_container);
  return value.isList() || value.isGenericDict();
}

bool writes_container(const jit::Node& node) {
  const c10::FunctionSchema* schema = node.maybeSchema();
  return schema != nullptr && std::ranges::any_of(schema->arguments(), [](const c10::Argument& parameter) {
           const c10::TypeKind kind = parameter.type()->kind();
           return parameter.alias_info() != nullptr && parameter.alias_info()->isWrite() &&
                  (kind == c10::TypeKind::ListType || kind == c10::TypeKind::DictType);
         });
}

/// A number that is state is kept as a tensor of rank 0.
struct NumberType {
  c10::TypeKind kind;
  c10::ScalarType dtype;
  const char* from_tensor;
  const char* to_tensor;
};

const NumberType* number_type(const Attribute& attribute) {
  static constexpr std::array<NumberType, 3> types{
      {{c10::TypeKind::IntType, at::kLong, "aten::Int.Tensor", "prim::NumToTensor.Scalar"},
       {c10::TypeKind::FloatType, at::kDouble, "aten::Float.Tensor", "prim::NumToTensor.Scalar"},
       {c10::TypeKind::BoolType, at::kBool, "aten::Bool.Tensor", "prim::NumToTensor.bool"}}};
  const auto* found = std::ranges::find(types, attribute.type->kind(), &NumberType::kind);
  return found != types.end() ? found : nullptr;
}

}  // namespace

std::optional<Attribute> ModuleAttributes::named_by(jit::Node& node) const {
  if (node.kind() != c10::prim::GetAttr && node.kind() != c10::prim::SetAttr) return std::nullopt;
  jit::Value* owner = node.input(0);
  std::optional<Attribute> outer = named_by(*owner->node());
  if (owner == archive_.graph().inputs().front()) outer = {.value = archive_.module()};
  if (const auto constant = jit::toIValue(owner))
    outer = {.value = *constant, .name = "constant_" + owner->debugName()};
  if (!outer || !outer->value.isObject()) return std::nullopt;
  const c10::ivalue::Object& object = outer->value.toObjectRef();
  const std::string& name = node.s(c10::attr::name);
  const std::size_t slot = object.type()->getAttributeSlot(name);
  return Attribute{{&object, slot},
                   object.getSlot(slot),
                   outer->name.empty() ? name : outer->name + "." + name,
                   object.type()->getAttribute(slot)};
}

ModuleAttributes::Variable& ModuleAttributes::variable(const Attribute& attribute) {
  const auto [found, is_new] = index_.try_emplace(attribute.place, variables_.size());
  return is_new ? variables_.emplace_back(Variable{.attribute = attribute}) : variables_[found->second];
}

/// `assigned` has what every path to this point has assigned to.
void ModuleAttributes::survey(jit::Block& block, std::set<Place>& assigned) {
  for (jit::Node* node : block.nodes()) {
    writes_containers_ = writes_containers_ || writes_container(*node);
    std::vector<std::set<Place>> after(node->blocks().size(), assigned);
    for (std::size_t i = 0; i < after.size(); ++i) survey(*node->blocks()[i], after[i]);
    if (node->kind() == c10::prim::If)
      std::ranges::set_intersection(after[0], after[1], std::inserter(assigned, assigned.end()));
    const std::optional<Attribute> attribute = named_by(*node);
    if (!attribute) continue;
    if (node->kind() == c10::prim::GetAttr) {
      variable(*attribute).inherited |= !assigned.contains(attribute->place);
      continue;
    }
    if (attribute->value.isObject()) fail("the program replaces its submodule '" + attribute->name + "'");
    variable(*attribute).assigned = true;
    assigned.insert(attribute->place);
  }
}

/// The value, with its lists and dicts made by nodes, so that a write to one reaches all its names.
Arg ModuleAttributes::writable(const c10::IValue& value, const std::string& name) {
  if (!holds_container(value)) return archive_.constant(value, name);
  if (const auto found = containers_.find(value.internalToPointer()); found != containers_.end()) return found->second;
  Args items;
  const auto add = [&](const c10::IValue& item) {
    items.push_back(writable(item, name + "." + std::to_string(items.size())));
  };
  if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) {
      add(entry.key());
      add(entry.value());
    }
  } else {
    std::ranges::for_each(value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef(), add);
  }
  return containers_[value.internalToPointer()] =
             archive_.imply(value.isGenericDict() ? "prim::DictConstruct" : "prim::ListConstruct", items);
}

void ModuleAttributes::declare() {
  std::set<Place> assigned;
  survey(*archive_.graph().block(), assigned);
  for (Variable& variable : variables_) {
    const auto& [place, value, name, type] = variable.attribute;
    if (!variable.assigned && !(writes_containers_ && holds_container(value))) continue;
    if (value.isTensor() && value.toTensor().defined()) {
      variable.state = archive_.new_weight(value.toTensor(), name);
    } else if (const NumberType* number = number_type(variable.attribute); number != nullptr && variable.inherited) {
      variable.state = archive_.new_weight(at::scalar_tensor(value.toScalar(), number->dtype), name);
    }
    variable.cell =
        archive_.imply("prim::ListConstruct", {variable.state.is_none() ? writable(value, name) : variable.state});
  }
}

std::optional<Arg> ModuleAttributes::read(const Attribute& attribute) {
  const Variable& known = variable(attribute);
  if (known.cell.is_none()) return std::nullopt;
  const Arg value = archive_.imply("aten::__getitem__.t", {known.cell, 0});
  const NumberType* number = known.state.is_none() ? nullptr : number_type(attribute);
  return number != nullptr ? archive_.imply(number->from_tensor, {value}) : value;
}

void ModuleAttributes::assign(const Attribute& attribute, const Arg& value) {
  const Variable& known = variable(attribute);
  const NumberType* number = known.state.is_none() ? nullptr : number_type(attribute);
  archive_.imply("aten::_set_item.t",
                 {known.cell, 0, number != nullptr ? archive_.imply(number->to_tensor, {value}) : value});
}

void ModuleAttributes::finish() {
  for (const Variable& variable : variables_) {
    if (variable.cell.is_none()) continue;
    const Arg last = archive_.imply("aten::__getitem__.t", {variable.cell, 0});
    const auto& [place, value, name, type] = variable.attribute;
    if (!variable.state.is_none()) {
      reader_.update(variable.state, last);
    } else if (variable.inherited) {
      reader_.node(
          {"weave::keep_attribute", name, {{"name", name}, {"saved", archive_.constant(value, name)}, {"last", last}}});
    }
  }
}

}  // namespace opweave::torchscript
