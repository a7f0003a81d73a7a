// Diagonals and triangles of matrices.
#include "opset9/formulas/diagonals.hpp"

#include "plugins/common/moving.hpp"

namespace opweave::opset9::diagonals_rules {
namespace {

using namespace common;
using namespace diagonals_formulas;

Value eye(Context& cx, SymInt rows, SymInt columns, std::optional<DType> dtype) {
  return cx.cast(on_diagonal(cx, rows, columns, 0), dtype.value_or(f32));
}

Value square_eye(Context& cx, SymInt size, std::optional<DType> dtype) { return eye(cx, size, size, dtype); }

/// A tensor with two of its axes merged into a last one, and the places of one diagonal along that.
struct Diagonal {
  Ints order;
  Sizes permuted;
  Value merged;
  Value positions;

  Diagonal(Context& cx, Value x, SymInt offset, std::int64_t dim1, std::int64_t dim2)
      : order(order_moving(x.rank(), {dim1, dim2}, {-2, -1})) {
    const Value matrices = weave::permute(cx, x, order);
    const SymInt first_row = max(-offset, 0);
    const SymInt first_column = max(offset, 0);
    const SymInt columns = x.size(dim2);
    const SymInt length = max(min(x.size(dim1) - first_row, columns - first_column), 0);
    permuted = matrices.shape();
    merged = cx.call("aten::flatten.using_ints", {matrices, -2, -1});
    positions = weave::iota(cx, length) * (columns + 1) + (first_row * columns + first_column);
  }
};

Value diagonal(Context& cx, Value x, SymInt offset, std::int64_t dim1, std::int64_t dim2) {
  const Diagonal line(cx, x, offset, dim1, dim2);
  return pick(cx, line.merged, -1, line.positions);
}

Value diagonal_scatter(Context& cx, Value x, Value source, SymInt offset, std::int64_t dim1, std::int64_t dim2) {
  const Diagonal line(cx, x, offset, dim1, dim2);
  const Value written = put_slices(cx, line.merged, -1, line.positions, cx.cast(source, x.dtype()));
  return weave::permute(cx, weave::reshape(cx, written, line.permuted), inverse_of(line.order));
}

Value diag_embed(Context& cx, Value x, std::int64_t offset, std::int64_t dim1, std::int64_t dim2) {
  const SymInt margin = max(SymInt(offset), -SymInt(offset));
  const SymInt size = x.size(-1) + margin;
  const Value padded = cx.call("aten::constant_pad_nd", {x, Sizes{0, margin}});
  // Above the main diagonal an element keeps its number as a row, and below it as a column.
  const Value matrices =
      where(on_diagonal(cx, size, size, offset), weave::unsqueeze(cx, padded, {offset >= 0 ? -1 : -2}), 0);
  return weave::permute(cx, matrices, order_moving(matrices.rank(), {-2, -1}, {dim1, dim2}));
}

Value diag(Context& cx, Value x, std::int64_t offset) {
  return x.rank() == 1 ? diag_embed(cx, x, offset, 0, 1) : diagonal(cx, x, offset, 0, 1);
}

Value diagflat(Context& cx, Value x, std::int64_t offset) { return diag(cx, flatten(cx, x), offset); }

/// With `wrap`, the diagonal of a tall matrix starts again after a row's gap.
Value fill_diagonal(Context& cx, Value x, const Scalar& value, bool wrap) {
  const Sizes strides = strides_of(x.shape());
  const SymInt step = std::accumulate(strides.begin(), strides.end(), SymInt(0));
  const SymInt count = wrap && x.rank() == 2 ? ceil_div(x.numel(), step) : min(x.size(0), x.size(1));
  const Value written = put_slices(cx, flatten(cx, x), 0, weave::iota(cx, count) * step, cx.tensor(value, x.dtype()));
  return weave::reshape(cx, written, x.shape());
}

Value triangle(Context& cx, Value x, SymInt offset, bool upper) {
  return cx.op("Trilu", {x, offset.is(0) ? Value() : cx.tensor(offset, i64)}, {{"upper", upper ? 1 : 0}});
}

/// How many elements lie on or below the diagonal `offset`, from the triangles that its four corners span.
SymInt lower_count(SymInt rows, SymInt columns, SymInt offset) {
  const auto triangular = [](SymInt side) { return max(side, 0) * (max(side, 0) + 1) / 2; };
  return triangular(rows + offset) - triangular(offset) - triangular(rows + offset - columns) +
         triangular(offset - columns);
}

Callback triangle_indices(bool upper) {
  return [upper](Context& cx, SymInt rows, SymInt columns, SymInt offset, std::optional<DType> dtype) {
    const SymInt count =
        upper ? rows * columns - lower_count(rows, columns, offset - 1) : lower_count(rows, columns, offset);
    const Value inside = triangle(cx, weave::full(cx, {rows, columns}, true, boolean), offset, upper);
    return cx.cast(cx.assume_shape(nonzero_rows(cx, inside), {2, count}), dtype.value_or(i64));
  };
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("aten::eye(SymInt n, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
          "pin_memory=None) -> Tensor")
      .rule(since(9), square_eye);
  pack.op("aten::eye.m(SymInt n, SymInt m, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
          "pin_memory=None) -> Tensor")
      .rule(since(9), eye);

  view_and_copy(pack, "aten::diagonal(Tensor(a) self, int offset=0, int dim1=0, int dim2=1) -> Tensor(a)",
                "aten::diagonal_copy(Tensor self, int offset=0, int dim1=0, int dim2=1) -> Tensor", diagonal)
      .inverse("aten::diagonal_scatter");
  moves(pack, "aten::linalg_diagonal(Tensor(a) A, *, int offset=0, int dim1=-2, int dim2=-1) -> Tensor(a)", diagonal)
      .inverse("aten::diagonal_scatter");
  moves(pack, "aten::diagonal_scatter(Tensor self, Tensor src, int offset=0, int dim1=0, int dim2=1) -> Tensor",
        diagonal_scatter, {0, 1});
  moves(pack, "aten::diag_embed(Tensor self, int offset=0, int dim1=-2, int dim2=-1) -> Tensor", diag_embed);
  moves(pack, "aten::diag(Tensor self, int diagonal=0) -> Tensor", diag);
  moves(pack, "aten::diagflat(Tensor self, int offset=0) -> Tensor", diagflat);
  moves(pack, "weave::fill_diagonal(Tensor self, Scalar fill_value, bool wrap=False) -> Tensor", fill_diagonal, {0, 1});
  pack.op("aten::fill_diagonal_(Tensor(a!) self, Scalar fill_value, bool wrap=False) -> Tensor(a!)")
      .twin(writes_self_with("weave::fill_diagonal"));

  moves(pack, "aten::tril(Tensor self, SymInt diagonal=0) -> Tensor",
        [](Context& cx, Value x, SymInt offset) { return triangle(cx, x, offset, false); });
  moves(pack, "aten::triu(Tensor self, SymInt diagonal=0) -> Tensor",
        [](Context& cx, Value x, SymInt offset) { return triangle(cx, x, offset, true); });
  pack.op("aten::tril_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? layout=None, Device? "
          "device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), triangle_indices(false));
  pack.op("aten::triu_indices(int row, int col, int offset=0, *, ScalarType? dtype=4, Layout? layout=None, Device? "
          "device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), triangle_indices(true));
}

}  // namespace opweave::opset9::diagonals_rules
