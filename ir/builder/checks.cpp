#include "ir/builder/checks.hpp"

#include <algorithm>
#include <cstring>

#include "ir/onnx/operands.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Op = Formula::Op;

std::string name_for(std::string_view text) { return cat(check_name, text); }

Value* integer(Builder& builder, std::int64_t value, Shape shape = {}) {
  return builder.constant(tensor_of_integers(i64, std::move(shape), {&value, 1}));
}

Value* real(Builder& builder, double value) {
  std::vector<std::byte> bytes(sizeof(value));
  std::memcpy(bytes.data(), &value, sizeof(value));
  return builder.constant(tensor_of_bytes(f64, {}, std::move(bytes)));
}

Value* emit_number(Builder& builder, const Formula& number) {
  if (number.op == Op::size) return builder.cast(builder.scalar_of(number.size), f64);
  if (number.op == Op::real) return real(builder, number.real);
  Value* a = emit_number(builder, number.operands.front());
  Value* b = number.operands.size() > 1 ? emit_number(builder, number.operands.back()) : a;
  const auto floor_of_quotient = [&] { return builder.op("Floor", {builder.op("Div", {a, b})}); };
  switch (number.op) {
    case Op::add:
      return builder.op("Add", {a, b});
    case Op::subtract:
      return builder.op("Sub", {a, b});
    case Op::multiply:
      return builder.op("Mul", {a, b});
    case Op::divide:
      return builder.op("Div", {a, b});
    case Op::floor_divide:
      return floor_of_quotient();
    case Op::modulo:
      return builder.op("Sub", {a, builder.op("Mul", {b, floor_of_quotient()})});
    case Op::power:
      return only_element(b) == 0.5 ? builder.op("Sqrt", {a}) : builder.op("Pow", {a, b});
    case Op::least:
      return builder.op("Min", {a, b});
    case Op::greatest:
      return builder.op("Max", {a, b});
    case Op::floor:
      return builder.op("Floor", {a});
    case Op::ceil:
      return builder.op("Ceil", {a});
    case Op::truncate:
      return builder.cast(builder.cast(a, i64), f64);
    case Op::round:
      return builder.op("Round", {a});
    default:
      return builder.op("Abs", {a});
  }
}

Value* negated(Builder& builder, Value* condition) { return builder.op("Not", {condition}); }

}  // namespace

Value* emit_formula(Builder& builder, const Formula& condition) {
  if (!condition.is_comparison()) {
    Value* result = builder.cast(integer(builder, condition.op == Op::all ? 1 : 0), boolean);
    for (const Formula& part : condition.operands) {
      result = builder.op(condition.op == Op::all ? "And" : "Or", {result, emit_formula(builder, part)});
    }
    return result;
  }
  const auto side = [&](const Formula& number) {
    return condition.compares_sizes() ? builder.scalar_of(number.size) : emit_number(builder, number);
  };
  Value* a = side(condition.operands[0]);
  Value* b = side(condition.operands[1]);
  if (condition.op == Op::less) return builder.op("Less", {a, b});
  if (condition.op == Op::less_or_equal) return negated(builder, builder.op("Less", {b, a}));
  Value* equal = builder.op("Equal", {a, b});
  return condition.op == Op::equal ? equal : negated(builder, equal);
}

std::optional<Formula> number_in(const Value* number) {
  if (const std::optional<Dims> sizes = sizes_in(number); sizes && sizes->size() == 1)
    return formula_of(sizes->front());
  if (const std::optional<double> known = only_element(number)) return Formula{.op = Op::real, .real = *known};
  const Node* node = number->producer;
  if (node == nullptr || !node->domain.empty() || node->inputs.empty() || node->inputs.size() > 2) return std::nullopt;
  std::optional<Formula> a = number_in(node->inputs.front());
  if (!a || is_reshape(*node)) return a;
  if (node->op == "Cast" && is_integer(number->type.dtype)) return make_formula(Op::truncate, {*a});
  if (!is_floating(number->type.dtype)) return std::nullopt;
  if (node->op == "Cast") return a;
  if (node->op == "Sqrt") return make_formula(Op::power, {*a, {.op = Op::real, .real = 0.5}});
  static const std::map<std::string_view, Op> operations{
      {"Add", Op::add},   {"Sub", Op::subtract}, {"Mul", Op::multiply}, {"Div", Op::divide},
      {"Pow", Op::power}, {"Min", Op::least},    {"Max", Op::greatest}, {"Floor", Op::floor},
      {"Ceil", Op::ceil}, {"Round", Op::round},  {"Abs", Op::absolute}};
  const auto found = operations.find(node->op);
  if (found == operations.end()) return std::nullopt;
  if (node->inputs.size() == 1) return make_formula(found->second, {*a});
  const std::optional<Formula> b = number_in(node->inputs.back());
  return b ? std::optional(make_formula(found->second, {*a, *b})) : std::nullopt;
}

std::optional<Formula> formula_in(const Value* condition) {
  if (const std::optional<double> known = only_element(condition)) return truth(*known != 0);
  const Node* node = condition->producer;
  if (node == nullptr || !node->domain.empty()) return std::nullopt;
  if (is_reshape(*node)) return formula_in(node->inputs[0]);
  const auto size_in = [&](std::size_t input) {
    const std::optional<Dims> sizes = sizes_in(node->input(input));
    return sizes && sizes->size() == 1 ? std::optional(sizes->front()) : std::nullopt;
  };
  if (node->op == "Cast" && size_in(0)) return compare(*size_in(0), "!=", 0);
  if (node->op == "Not" || node->op == "And" || node->op == "Or") {
    std::vector<Formula> parts;
    for (const Value* input : node->inputs) {
      const std::optional<Formula> part = formula_in(input);
      if (!part) return std::nullopt;
      parts.push_back(*part);
    }
    return node->op == "Not" ? negation(parts.front()) : make_formula(node->op == "And" ? Op::all : Op::any, parts);
  }
  constexpr auto relations = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{"Equal", "=="}, {"Less", "<"}, {"LessOrEqual", "<="}, {"Greater", ">"}, {"GreaterOrEqual", ">="}});
  for (const auto& [op, relation] : relations) {
    const std::optional<Sym> a = node->op == op ? size_in(0) : std::nullopt;
    if (const std::optional<Sym> b = a ? size_in(1) : std::nullopt) return compare(*a, relation, *b);
  }
  return std::nullopt;
}

void emit_check(Builder& builder, Value* holds, std::string_view text) {
  Value* index = builder.op("Where", {holds, integer(builder, 0, {1}), integer(builder, 1, {1})});
  // A runtime would fold a constant index as it loads the model, though the subgraph that holds it may never run.
  if (const std::vector<Value*>& inputs = builder.model().main().inputs; index->is_constant() && !inputs.empty()) {
    Value* count = builder.emit_check({.op = "Size", .inputs = {inputs.front()}}, {i64, Dims{}});
    if (count != nullptr) index = builder.op("Add", {count, index});
  }
  const Node gather{.op = "Gather",
                    .inputs = {integer(builder, 1, {1}), index},
                    .attributes = {{"axis", std::int64_t{0}}},
                    .name = name_for(text)};
  if (builder.emit_check(gather, {i64, Dims{1}}) == nullptr)
    throw Decline(Loss::denied, "a runtime check needs a Gather of int64");
}

Value* emit_size_check(Builder& builder, Value* tensor, std::size_t axis, Sym size, std::string_view text) {
  // The node copies its tensor, which costs little only for such as token ids and masks.
  if (builder.target().schema("", "Split")->inputs.size() < 2 || tensor->rank() > 2) return nullptr;
  Type type = tensor->type;
  type.dims.value()[axis] = size;
  return builder.emit_check({.op = "Split",
                             .inputs = {tensor, builder.tensor_of({size})},
                             .attributes = {{"axis", static_cast<std::int64_t>(axis)}},
                             .name = name_for(text)},
                            type);
}

void attach_checks(Builder& builder, std::vector<Value*>& outputs) {
  // Each check picks its result from that of the one before it, so the last one stands for all.
  Value* passed = nullptr;
  for (Node* node : builder.graph()->nodes) {
    if (!node->checks || !node->is("Gather")) continue;
    if (passed != nullptr) node->inputs[0] = passed;
    passed = node->outputs.front();
  }
  auto chosen =
      std::ranges::find_if(outputs, [](const Value* output) { return !output->type.sequence && output->rank() > 0; });
  if (chosen == outputs.end()) {
    chosen = std::ranges::find_if(outputs,
                                  [](const Value* output) { return !output->type.sequence && output->rank() == 0; });
  }
  if (passed == nullptr || chosen == outputs.end()) return;
  // Each check gives [1], and expanding to that changes nothing. Where a Gather out of range gives 0, the Expand fails.
  const Builder::Mark mark = builder.mark();
  try {
    const bool scalar = (*chosen)->rank() == 0;
    const Type type = scalar ? Type{(*chosen)->type.dtype, Dims{1}} : (*chosen)->type;
    if (Value* expanded = builder.emit_check({.op = "Expand", .inputs = {*chosen, passed}}, type)) {
      *chosen = scalar ? builder.op("Reshape", {expanded, builder.tensor_of({})}) : expanded;
      return;
    }
  } catch (const Decline&) {  // NOLINT(bugprone-empty-catch): the checks stay in the graph all the same
  }
  builder.roll_back(mark);
}

}  // namespace opweave::impl
