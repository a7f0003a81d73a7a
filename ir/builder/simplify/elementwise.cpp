// Identities of elementwise operators. None changes a value, a NaN or the sign of a zero.
#include <algorithm>
#include <cmath>

#include "ir/builder/simplify/identities.hpp"

namespace opweave::impl {
namespace {

/// The binary digits that a dtype holds exactly, without the sign.
int digits_of(DType dtype) {
  switch (dtype) {
    case bf16:
      return 8;
    case f16:
      return 11;
    case f32:
      return 24;
    case f64:
      return 53;
    default:
      return bits_of(dtype) - (is_unsigned(dtype) ? 0 : 1);
  }
}

bool is_lossless(DType from, DType to) {
  if (is_float8(from) || is_float8(to) || to == boolean) return false;
  if (from == boolean) return true;
  if (is_floating(from)) return is_floating(to) && bytes_of(to) > bytes_of(from);
  return digits_of(to) >= digits_of(from) && (is_unsigned(from) || !is_unsigned(to));
}

Replacement cast(const LocalRewriteContext& cx) {
  Value* input = cx.node.inputs[0];
  const DType wanted = cx.type().dtype;
  if (input->type.dtype == wanted) return {input};
  const Node* inner = made_by(input, "Cast");
  if (inner == nullptr || is_float8(wanted)) return {};
  Value* source = inner->inputs[0];
  if (!is_lossless(source->type.dtype, input->type.dtype)) return {};
  return source->type.dtype == wanted ? Replacement{source} : cx.reading({source});
}

/// Whether broadcasting against the constant `other` leaves the sizes of `kept` as they are.
Replacement keep_against(const LocalRewriteContext& cx, Value* kept, const Value* other) {
  return other->rank() == 0 && kept->type.dtype == cx.type().dtype ? Replacement{kept} : cx.keep(kept);
}

/// Whether `number` on the right of the operator changes nothing.
bool is_neutral(const Node& node, double number) {
  const std::string& op = node.op;
  if (op == "Mul" || op == "Div" || op == "Pow" || op == "And") return number == 1;
  if (op == "Or" || op == "Xor") return number == 0;
  // Adding +0 makes +0 of -0. The optimizer drops it where that cannot show.
  if (op == "Add") return number == 0 && (std::signbit(number) || !is_floating(node.inputs[0]->type.dtype));
  return op == "Sub" && number == 0 && !std::signbit(number);
}

Replacement binary(const LocalRewriteContext& cx) {
  const Node& node = cx.node;
  const bool logical = node.op == "And" || node.op == "Or";
  const bool commutes = logical || node.op == "Add" || node.op == "Mul" || node.op == "Xor";
  if (!commutes && node.op != "Sub" && node.op != "Div" && node.op != "Pow") return {};
  if (logical && node.inputs[0] == node.inputs[1]) return {node.inputs[0]};
  for (std::size_t side = commutes ? 0 : 1; side < 2; ++side) {
    const auto number = uniform_value(node.inputs[side]);
    if (!number) continue;
    if (is_neutral(node, *number)) return keep_against(cx, node.inputs[1 - side], node.inputs[side]);
    if (logical) return cx.keep(node.inputs[side]);
  }
  return {};
}

Replacement where(const LocalRewriteContext& cx) {
  const std::vector<Value*>& inputs = cx.node.inputs;
  if (const auto condition = uniform_value(inputs[0])) return cx.keep(inputs[*condition != 0 ? 1 : 2]);
  if (inputs[1] == inputs[2]) return cx.keep(inputs[1]);
  if (const Node* negation = made_by(inputs[0], "Not")) return cx.reading({negation->inputs[0], inputs[2], inputs[1]});
  return {};
}

/// Whether the other inputs alone stretch `narrow` to the sizes that the input at `index` has.
bool is_stretched_anyway(const Node& node, std::size_t index, const Dims& narrow) {
  const Dims& wide = node.inputs[index]->type.dims.value();
  for (std::size_t back = 1; back <= wide.size(); ++back) {
    const Sym size = wide[wide.size() - back];
    if (back <= narrow.size() && narrow[narrow.size() - back] == size) continue;
    const auto supplies = [&](const Value* other) {
      if (other == node.inputs[index] || other->rank() < static_cast<std::int64_t>(back)) return false;
      return size == 1 || (*other->type.dims)[other->type.dims->size() - back] == size;
    };
    if (std::ranges::none_of(node.inputs, supplies)) return false;
  }
  return true;
}

Replacement without_expansion(const LocalRewriteContext& cx) {
  std::vector<Value*> inputs = cx.node.inputs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]->rank() < 0) continue;
    if (const Node* expand = made_by(inputs[i], "Expand")) {
      const auto& narrow = expand->inputs[0]->type.dims;
      if (!narrow || !is_stretched_anyway(cx.node, i, *narrow)) continue;
      inputs[i] = expand->inputs[0];
      return cx.reading(std::move(inputs));
    }
    const Node* fill = made_by(inputs[i], "ConstantOfShape");
    const auto* value = fill != nullptr ? fill->attribute<TensorPtr>("value") : nullptr;
    if (value != nullptr && is_stretched_anyway(cx.node, i, {})) {
      inputs[i] = cx.constant(reshaped(*value, {}));
      return cx.reading(std::move(inputs));
    }
  }
  return {};
}

}  // namespace

Replacement simplified_elementwise(const LocalRewriteContext& cx) {
  const Node& node = cx.node;
  if (node.op == "Cast") return cast(cx);
  if (node.op == "Not" || node.op == "Neg" || node.op == "BitwiseNot") {
    const Node* inner = made_by(node.inputs[0], node.op);
    return {inner != nullptr ? inner->inputs[0] : nullptr};
  }
  if (node.op == "Relu" || node.op == "Abs")
    return {made_by(node.inputs[0], node.op) != nullptr ? node.inputs[0] : nullptr};
  if (!is_broadcasting(node)) return {};
  if (node.inputs.size() == 1) return {node.inputs[0]};
  Replacement replacement = node.op == "Where" ? where(cx) : binary(cx);
  return replacement ? replacement : without_expansion(cx);
}

}  // namespace opweave::impl
