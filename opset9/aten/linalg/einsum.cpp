// Contractions: einsum, and the products that are special cases of it.
#include "opset9/formulas/einsum.hpp"

#include <cctype>

#include "plugins/common/reduction.hpp"

namespace opweave::opset9::einsum_rules {
namespace {

using namespace common;
using namespace einsum_formulas;

Value by_einsum(Context& cx, const Term& a, const Term& b, const Labels& output) {
  const Labels all = join(a.labels, filter(b.labels, a.labels, false));
  // onnxruntime's Einsum may divide by zero, and end the process, when both operands are empty.
  const bool may_be_empty = a.tensor.numel().lowest() <= 0 && b.tensor.numel().lowest() <= 0;
  if (may_be_empty || std::ssize(all) > 'z' - 'a' + 1) return by_matmul(cx, a, b, output);
  const auto spell = [&](const Labels& labels) {
    std::string text;
    for (const std::int64_t place : places(all, labels)) text += static_cast<char>('a' + place);
    return text;
  };
  const std::string equation = spell(a.labels) + ',' + spell(b.labels) + "->" + spell(output);
  Sizes shape;
  for (const std::int64_t label : output) shape.push_back(sizes(has(a.labels, label) ? a : b, {label})[0]);
  return cx.assume_shape(cx.op("Einsum", {a.tensor, b.tensor}, {{"equation", equation}}), shape);
}

Value einsum(Context& cx, const std::string& equation, const Values& operands, const Dims& path) {
  if (operands.empty()) decline("needs an operand");
  return contract(cx, equation, operands, path.value_or(Ints{}), by_einsum);
}

/// With one operand and nothing to add up, PyTorch returns a view.
bool einsum_aliases(Context&, const std::string& text, const Arg& operands, const Arg& /*path*/) {
  if (operands.size() != 1) return false;
  const auto shape = operands[0].type().shape;
  if (shape) {
    const Equation equation = parse(text, {std::ssize(*shape)});
    if (!filter(equation.inputs[0], equation.output, false).empty()) return false;
  }
  decline("returns a view of its operand");
}

Value tensordot(Context& cx, Value a, Value b, const Ints& dims_a, const Ints& dims_b) {
  if (dims_a.size() != dims_b.size()) decline("needs as many dimensions of one tensor as of the other");
  const Labels left = every_axis(a);
  Labels right = every_axis(b);
  for (std::int64_t& label : right) label += a.rank();
  for (std::size_t i = 0; i < dims_a.size(); ++i)
    right.at(static_cast<std::size_t>(b.axis(dims_b[i]))) = a.axis(dims_a[i]);
  const Labels output = join(filter(left, right, false), filter(right, left, false));
  return cx.cast(multiply(cx, {a, left}, {b, right}, output, by_einsum), a.dtype());
}

Value kron(Context& cx, Value a, Value b) {
  Sizes coarse;
  Sizes fine;
  Sizes merged;
  for (std::int64_t dim = -std::max(a.rank(), b.rank()); dim < 0; ++dim) {
    const SymInt outer = -dim <= a.rank() ? a.size(dim) : 1;
    const SymInt inner = -dim <= b.rank() ? b.size(dim) : 1;
    coarse.insert(coarse.end(), {outer, 1});
    fine.insert(fine.end(), {1, inner});
    merged.push_back(outer * inner);
  }
  const Value blocks = cx.call("aten::mul.Tensor", {weave::reshape(cx, a, coarse), weave::reshape(cx, b, fine)});
  return weave::reshape(cx, blocks, merged);
}

Value linalg_cross(Context& cx, Value a, Value b, std::int64_t dim) {
  const auto next = [&](Value x) { return pick(cx, x, dim, cx.ints(Sizes{1, 2, 0})); };
  return next(a * next(b) - next(a) * b);
}

Value cross(Context& cx, Value a, Value b, std::optional<std::int64_t> dim) {
  if (dim) return linalg_cross(cx, a, b, *dim);
  for (const std::int64_t axis : every_axis(a)) {
    if (a.size(axis).is(3)) return linalg_cross(cx, a, b, axis);
    if (!a.size(axis).known()) cx.require(a.size(axis), "!=", 3);
  }
  decline("needs a dimension of size 3");
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::einsum(str equation, Tensor[] tensors, *, int[]? path=None) -> Tensor")
      .aliases_if(einsum_aliases)
      .rule(since(9), einsum);
  pack.op("aten::tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor")
      .rule(since(9), tensordot);
  pack.op("aten::kron(Tensor self, Tensor other) -> Tensor").rule(since(9), kron);
  pack.op("aten::linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor").rule(since(9), linalg_cross);
  pack.op("aten::cross(Tensor self, Tensor other, int? dim=None) -> Tensor").rule(since(9), cross);
}

}  // namespace opweave::opset9::einsum_rules
