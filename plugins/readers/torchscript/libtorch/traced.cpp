#include "traced.hpp"

#include <ATen/core/Tensor.h>

namespace opweave::torchscript {
namespace {

namespace jit = torch::jit;

bool is_among(std::string_view op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

/// A Python number, which a trace holds as a tensor where the operator takes one. Else none.
Arg number_in(jit::Value* value) {
  c10::IValue constant = jit::toIValue(value).value_or(c10::IValue());
  if (constant.isTensor() && constant.toTensor().defined() && constant.toTensor().dim() == 0)
    constant = constant.toTensor().item();
  if (constant.isInt()) return constant.toInt();
  return constant.isDouble() ? Arg(constant.toDouble()) : Arg();
}

/// A shape, or a single size, with none for each size that is computed.
Args numbers_in(jit::Value* sizes) {
  Args numbers;
  if (const auto constant = jit::toIValue(sizes); constant && constant->isIntList()) {
    for (const std::int64_t size : constant->toIntVector()) numbers.emplace_back(size);
  } else if (sizes->node()->kind() == c10::prim::ListConstruct) {
    for (jit::Value* size : sizes->node()->inputs()) numbers.push_back(number_in(size));
  } else {
    numbers.push_back(number_in(sizes));
  }
  return numbers;
}

}  // namespace

void TracedNumbers::start() {
  if (!inputs_.empty()) mark({.name = "inputs"}, "weave::traced_inputs", {});
}

void TracedNumbers::mark(const Operation& operation, const char* op, const Args& arguments) {
  Operation marked{op, operation.name, {{{}, inputs_}}, {}, operation.metadata};
  for (const Arg& argument : arguments) marked.arguments.push_back({{}, argument});
  reader_.node(marked);
}

void TracedNumbers::follow_reductions(jit::Node& node, const Operation& operation) {
  if (node.outputs().size() != 1 || node.kind() == c10::aten::size) return;
  if (is_among(node.kind().toQualString(),
               {"aten::sum", "aten::nansum", "aten::mean", "aten::norm", "aten::linalg_norm",
                "aten::linalg_vector_norm", "aten::count_nonzero", "aten::var", "aten::std", "aten::matmul", "aten::mm",
                "aten::mv", "aten::dot", "aten::bmm"})) {
    reduced_[node.output()] = {operation.arguments.front().value, operation.results.front()};
    return;
  }
  for (jit::Value* input : node.inputs()) {
    if (const auto found = reduced_.find(input); found != reduced_.end())
      reduced_.try_emplace(node.output(), found->second);
  }
}

void TracedNumbers::examine(jit::Node& node, const Operation& operation) {
  // What stands in a branch or a loop was scripted.
  if (inputs_.empty() || node.owningBlock() != node.owningGraph()->block() || node.inputs().empty()) return;
  std::string_view op = node.kind().toQualString();
  if (op.ends_with('_')) op.remove_suffix(1);
  const auto argument = [&](std::size_t i) { return operation.arguments.at(i).value; };
  const auto number = [&](std::size_t i) { return number_in(node.input(i)); };
  const bool on_tensor = node.input(0)->type()->kind() == c10::TypeKind::TensorType;
  const bool divides = is_among(op, {"aten::div", "aten::true_divide", "aten::divide", "aten::floor_divide"});

  if (on_tensor && (divides || is_among(op, {"aten::mul", "aten::add", "aten::sub", "aten::rsub"}))) {
    const bool scales = divides || op == "aten::mul";
    const auto found = reduced_.find(node.input(0));
    const Args reduction = scales && found != reduced_.end() ? found->second : Args{};
    if (!number(1).is_none()) mark(operation, "weave::traced_operand", {argument(0), number(1), divides, reduction});
  } else if (on_tensor && op == "aten::select") {
    mark(operation, "weave::traced_part", {argument(0), number(1), number(2), Arg(), true});
  } else if (on_tensor && (op == "aten::slice" || op == "aten::narrow")) {
    mark(operation, "weave::traced_part", {argument(0), number(1), number(2), number(3), false});
  } else if (is_among(op, {"aten::view", "aten::reshape"})) {
    mark(operation, "weave::traced_reshape", {argument(0), numbers_in(node.input(1))});
  } else if (is_among(op, {"aten::new_zeros", "aten::new_ones", "aten::new_full", "aten::new_empty", "aten::expand",
                           "aten::repeat"})) {
    mark(operation, "weave::traced_shape", {Arg(numbers_in(node.input(1)))});
  } else if (is_among(op, {"aten::zeros", "aten::ones", "aten::full", "aten::empty", "aten::eye", "aten::rand",
                           "aten::randn"})) {
    mark(operation, "weave::traced_shape", {Arg(numbers_in(node.input(0)))});
  } else if (op == "aten::arange" || op == "aten::linspace") {
    const auto length = std::ranges::find(operation.arguments, op == "aten::arange" ? "end" : "steps", &Named::name);
    if (length != operation.arguments.end() && length->value.is_literal())
      mark(operation, "weave::traced_shape", {Arg(Args{length->value})});
  }
  follow_reductions(node, operation);
}

}  // namespace opweave::torchscript
