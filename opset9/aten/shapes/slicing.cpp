// Views of a part of a tensor, and the operators that put such a part back.
#include "opset9/formulas/pieces.hpp"
#include "plugins/common/moving.hpp"
#include "plugins/common/strides.hpp"

namespace opweave::opset9::slicing_rules {
namespace {

using namespace common;

using Bound = std::optional<SymInt>;

Value slice(Context& cx, Value x, std::int64_t dim, Bound start, Bound end, SymInt step) {
  compares_bounds(cx, x.size(dim), start.value_or(0), end.value_or(weave::to_end));
  const Span span(x.size(dim), start.value_or(0), end.value_or(weave::to_end), step);
  const Value read = step.is(1) ? pieces::read_from_parts(cx, x, x.axis(dim), span.first, span.count) : Value();
  return read ? read : weave::slice(cx, x, dim, start.value_or(0), end.value_or(weave::to_end), step);
}

Value narrow(Context& cx, Value x, std::int64_t dim, SymInt start, SymInt length) {
  const SymInt first = wrap_position(start, x.size(dim));
  cx.implies(first, ">=", 0);
  cx.implies(length, ">=", 0);
  cx.implies(first + length, "<=", x.size(dim));
  compares_bounds(cx, x.size(dim), first, first + length);
  const Value read = pieces::read_from_parts(cx, x, x.axis(dim), first, length);
  return read ? read : stretch(cx, x, dim, first, length);
}

Value narrow_from_tensor(Context& cx, Value x, std::int64_t dim, Value start, SymInt length) {
  return narrow(cx, x, dim, cx.to_size(start), length);
}

Value select(Context& cx, Value x, std::int64_t dim, SymInt index) {
  cx.compares(index, "<", 0);
  const SymInt position = wrap_position(index, x.size(dim));
  if (const Value read = pieces::read_from_parts(cx, x, x.axis(dim), position, 1))
    return weave::squeeze(cx, read, {dim});
  if (position.known() || index.lowest() >= 0) return pick(cx, x, dim, cx.tensor(position, i64));
  return weave::take(cx, x, dim, cx.tensor(index, i64));
}

/// `x` with `source` in place of `count` slices from `first` on.
Value splice(Context& cx, Value x, Value source, std::int64_t dim, SymInt first, SymInt count) {
  const SymInt rest = x.size(dim) - first - count;
  Values parts{fit(cx, cx.cast(source, x.dtype()), shape_with(x, dim, {count}))};
  if (all_known({first, count, rest}) && *first >= 0 && *rest >= 0) {
    const std::int64_t axis = x.axis(dim);
    parts = joined(pieces::cut(cx, x, axis, 0, *first), parts, pieces::cut(cx, x, axis, *first + *count, *x.size(dim)));
    return cx.assume_shape(pieces::join(cx, parts, axis), x.shape());
  }
  if (!first.is(0)) parts.insert(parts.begin(), stretch(cx, x, dim, 0, first));
  if (!rest.is(0)) parts.push_back(stretch(cx, x, dim, first + count, rest));
  return cx.assume_shape(weave::concat(cx, parts, dim), x.shape());
}

Value slice_scatter(Context& cx, Value x, Value source, std::int64_t dim, Bound start, Bound end, SymInt step) {
  const Span span(x.size(dim), start.value_or(0), end.value_or(weave::to_end), step);
  compares_bounds(cx, x.size(dim), start.value_or(0), end.value_or(weave::to_end));
  if (step.is(1)) return splice(cx, x, source, dim, span.first, span.count);
  return put_slices(cx, x, dim, weave::iota(cx, span.count) * step + span.first, cx.cast(source, x.dtype()));
}

Value undo_narrow(Context& cx, Value x, Value source, std::int64_t dim, SymInt start, SymInt length) {
  return splice(cx, x, source, dim, wrap_position(start, x.size(dim)), length);
}

Value select_scatter(Context& cx, Value x, Value source, std::int64_t dim, SymInt index) {
  const Value whole = fit(cx, source, shape_with(x, dim, {}));
  return undo_narrow(cx, x, weave::unsqueeze(cx, whole, {x.axis(dim)}), dim, index, 1);
}

Value unfold(Context& cx, Value x, std::int64_t dim, std::int64_t size, std::int64_t step) {
  if (x.rank() == 0) return weave::slice(cx, at_least_1d(cx, x), 0, 0, size);
  const std::int64_t axis = x.axis(dim);
  cx.implies(size, "<=", x.size(axis));
  const Sizes windows{(x.size(axis) - size) / step + 1, size};
  const Value cut = size == step
                        ? weave::reshape(cx, stretch(cx, x, axis, 0, product(windows)), shape_with(x, axis, windows))
                        : pick(cx, x, axis, strided_positions(cx, windows, {step, 1}));
  return weave::move_axis(cx, cut, axis + 1, -1);
}

/// The places that as_strided names, among the elements of `self` in their order in memory.
struct Reach {
  Ints order;
  Value positions;
};

Reach reach(Context& cx, const Sizes& shape, const Sizes& strides, Bound offset) {
  const Arg source = cx.source_argument("self");
  if (source.is_none()) decline("needs the strides of its input");
  if (shape.size() != strides.size()) decline("needs one stride for each size");
  const Memory memory(source);
  const Ints order = memory.order();
  if (!memory.is_dense(order)) decline("needs a contiguous input; call .contiguous() first");
  const Bound own_offset = source.type().offset;
  if (offset && !own_offset) decline("the program does not record the input's storage offset; call .clone() first");
  const SymInt first = offset ? *offset - *own_offset : 0;
  SymInt last = first;
  for (std::size_t i = 0; i < shape.size(); ++i) last = last + (shape[i] - 1) * strides[i];
  // With dynamic sizes a position past the end is an error at run time, but a negative one would wrap around.
  if (!product(shape).is(0) && (first.highest() < 0 || (last - product(memory.shape())).lowest() >= 0)) {
    decline("the sizes and strides reach outside the input tensor; apply as_strided to the whole base tensor");
  }
  if (!product(shape).is(0)) cx.require(first, ">=", 0);
  return {order, strided_positions(cx, shape, strides, first)};
}

Value as_strided(Context& cx, Value x, const Sizes& shape, const Sizes& strides, Bound offset) {
  const auto [order, positions] = reach(cx, shape, strides, offset);
  return pick(cx, flatten(cx, weave::permute(cx, x, order)), 0, positions);
}

Value as_strided_scatter(Context& cx, Value x, Value source, const Sizes& shape, const Sizes& strides, Bound offset) {
  const auto [order, positions] = reach(cx, shape, strides, offset);
  const Value written = cx.call("weave::put", {weave::permute(cx, x, order), positions, cx.cast(source, x.dtype())});
  return weave::permute(cx, written, inverse_of(order));
}

}  // namespace

void add_to(Pack& pack) {
  view_and_copy(
      pack,
      "aten::slice.Tensor(Tensor(a) self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor(a)",
      "aten::slice_copy.Tensor(Tensor self, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) -> Tensor",
      slice)
      .inverse("aten::slice_scatter");
  moves(pack,
        "aten::slice_scatter(Tensor self, Tensor src, int dim=0, SymInt? start=None, SymInt? end=None, SymInt step=1) "
        "-> Tensor",
        slice_scatter, {0, 1});
  view_and_copy(pack, "aten::select.int(Tensor(a) self, int dim, SymInt index) -> Tensor(a)",
                "aten::select_copy.int(Tensor self, int dim, SymInt index) -> Tensor", select)
      .inverse("aten::select_scatter");
  moves(pack, "aten::select_scatter(Tensor self, Tensor src, int dim, SymInt index) -> Tensor", select_scatter, {0, 1});
  view_and_copy(pack, "aten::narrow(Tensor(a) self, int dim, SymInt start, SymInt length) -> Tensor(a)",
                "aten::narrow_copy(Tensor self, int dim, SymInt start, SymInt length) -> Tensor", narrow)
      .inverse("weave::undo_narrow");
  moves(pack, "weave::undo_narrow(Tensor base, Tensor view, int dim, SymInt start, SymInt length) -> Tensor",
        undo_narrow, {0, 1});
  moves(pack, "aten::narrow.Tensor(Tensor(a) self, int dim, Tensor start, SymInt length) -> Tensor(a)",
        narrow_from_tensor);
  view_and_copy(pack, "aten::unfold(Tensor(a) self, int dimension, int size, int step) -> Tensor(a)",
                "aten::unfold_copy(Tensor self, int dimension, int size, int step) -> Tensor", unfold);
  pack.op("aten::as_strided(Tensor(a) self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor(a)")
      .rule(since(9), as_strided);
  pack.op("aten::as_strided_copy(Tensor self, SymInt[] size, SymInt[] stride, SymInt? storage_offset=None) -> Tensor")
      .rule(since(9), as_strided);
  pack.op("aten::as_strided_scatter(Tensor self, Tensor src, SymInt[] size, SymInt[] stride, SymInt? "
          "storage_offset=None) -> Tensor")
      .rule(since(9), as_strided_scatter);
}

}  // namespace opweave::opset9::slicing_rules
