// The gradients of operators that pick elements: each goes back to where it was read, and they add up there.
#include "opset9/formulas/scatter.hpp"
#include "plugins/common/sliding_windows.hpp"

namespace opweave::opset9::movement_gradients {
namespace {

using namespace common;
using namespace scatter_formulas;

/// (gradient, the input's sizes, the view's arguments...), for a view that `op` puts back.
Callback into_zeros(const char* op) {
  return [op](Context& cx, const AllArguments& arguments) {
    Args args = arguments.items;
    args[1] = cx.call<Arg>("aten::new_zeros", {args[0], args[1]});
    std::swap(args[0], args[1]);
    return cx.call<Arg>(op, args);
  };
}

Value unfold(Context& cx, Value g, const Sizes& shape, std::int64_t dim, std::int64_t size, std::int64_t step) {
  if (shape.empty()) return sum_over(cx, g, {0});
  const std::int64_t axis = axis_of(dim, std::ssize(shape));
  return add_windows(cx, weave::move_axis(cx, g, -1, axis + 1), axis, windows_of(1, {size}, {step}, {0}), 0,
                     shape[axis]);
}

Callback padding(std::string_view mode) {
  return [mode](Context& cx, Value g, Value x, const Sizes& amounts) {
    for (std::size_t i = 0; i + 1 < amounts.size(); i += 2) {
      const std::int64_t axis = x.rank() - 1 - static_cast<std::int64_t>(i / 2);
      const Value positions = weave::pad(cx, weave::iota(cx, x.size(axis)), {amounts[i]}, {amounts[i + 1]}, mode);
      g = sum_at(cx, g, axis, positions, x.size(axis));
    }
    return g;
  };
}

Value embedding(Context& cx, Value g, Value indices, SymInt rows, SymInt padding_index, bool by_frequency) {
  const Value targets = cx.cast(indices, i64);
  Value sums = sum_at(cx, g, 0, targets, rows);
  if (by_frequency) {
    const Value counts = sum_at(cx, weave::full(cx, targets.shape(), 1, g.dtype()), 0, targets, rows);
    sums = sums / weave::unsqueeze(cx, at_least(cx, counts, 1), {1});
  }
  return padding_index.highest() < 0 ? sums : where(equal(iota_column(cx, rows), padding_index), 0, sums);
}

Value masked_scatter(Context& cx, Value g, Value mask, const Sizes& shape) {
  const Value chosen = cx.call("aten::masked_select", {g, mask});
  return weave::reshape(cx, weave::pad(cx, chosen, {0}, {product(shape) - chosen.size(0)}), shape);
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& head, const Callback& rule) {
    pack.op(head + ") -> Tensor").rule(since(9), rule);
  };
  const std::string of_view = "(Tensor grad_output, SymInt[] input_sizes, ";
  op("aten::slice_backward" + of_view + "int dim, SymInt start, SymInt end, SymInt step",
     into_zeros("aten::slice_scatter"));
  op("aten::select_backward" + of_view + "int dim, SymInt index", into_zeros("aten::select_scatter"));
  op("aten::diagonal_backward" + of_view + "int offset, int dim1, int dim2", into_zeros("aten::diagonal_scatter"));
  op("aten::unfold_backward(Tensor grad_in, SymInt[] input_sizes, int dim, int size, int step", unfold);
  op("aten::embedding_dense_backward(Tensor grad_output, Tensor indices, SymInt num_weights, SymInt padding_idx, "
     "bool scale_grad_by_freq",
     embedding);
  op("aten::masked_scatter_backward(Tensor grad_output, Tensor mask, SymInt[] sizes", masked_scatter);

  const auto pads = [&](std::string_view mode, std::initializer_list<const char*> names) {
    int amounts = 0;
    for (const std::string name : names) {
      amounts += 2;
      op(name + "(Tensor grad_output, Tensor self, SymInt[" + std::to_string(amounts) + "] padding", padding(mode));
    }
  };
  pads("reflect",
       {"aten::reflection_pad1d_backward", "aten::reflection_pad2d_backward", "aten::reflection_pad3d_backward"});
  pads("edge",
       {"aten::replication_pad1d_backward", "aten::replication_pad2d_backward", "aten::replication_pad3d_backward"});
}

}  // namespace opweave::opset9::movement_gradients
