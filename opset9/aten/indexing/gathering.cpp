// Operators that read by index or by mask.
#include "plugins/common/moving.hpp"

namespace opweave::opset9::gathering_rules {
namespace {

using namespace common;

Value index_select(Context& cx, Value x, std::int64_t dim, Value index) {
  const Value result = pick(cx, at_least_1d(cx, x), dim, at_least_1d(cx, index));
  return x.rank() == 0 ? weave::reshape(cx, result, {}) : result;
}

/// The other parameters concern gradients.
Value embedding(Context& cx, Value table, Value indices, const Arg& /*padding_idx*/, bool /*scale_grad_by_freq*/,
                bool /*sparse*/) {
  return pick(cx, table, 0, indices);
}

Value gather(Context& cx, Value x, std::int64_t dim, Value index, bool /*sparse_grad*/) {
  if (index.numel().is(0)) return weave::full(cx, index.shape(), 0, x.dtype());
  const Value result = weave::gather_elements(cx, at_least_1d(cx, x), dim, at_least_1d(cx, cx.cast(index, i64)));
  return weave::reshape(cx, result, index.shape());
}

Value take_flat(Context& cx, Value x, Value index) { return weave::take(cx, flatten(cx, x), 0, index); }

Value take_along_dim(Context& cx, Value x, Value indices, std::optional<std::int64_t> dim) {
  if (!dim) return take_flat(cx, x, flatten(cx, indices));
  const Value places = weave::wrap_indices(cx, indices, x.size(*dim));
  if (x.rank() == 0) return gather(cx, x, 0, places, false);
  return gather(cx, weave::expand(cx, x, shape_with(places, *dim, {1})), *dim,
                weave::expand(cx, places, shape_with(x, *dim, {1})), false);
}

Value masked_select(Context& cx, Value x, Value mask) {
  const Sizes shape = broadcast(x.shape(), mask.shape());
  const Value selected = pick(cx, flatten(cx, fit(cx, x, shape)), 0, nonzero_positions(cx, fit(cx, mask, shape)));
  // PyTorch asserts this, although a mask that broadcasts can select more.
  cx.compares(selected.size(0), "<=", x.numel());
  return selected;
}

Value nonzero(Context& cx, Value x) {
  const Value rows = nonzero_rows(cx, x);
  return x.rank() == 0 ? weave::full(cx, {rows.size(1), 0}, 0, i64) : weave::permute(cx, rows, {1, 0});
}

Values nonzero_by_axis(Context& cx, Value x) { return cx.call<Values>("aten::unbind.int", {nonzero_rows(cx, x), 0}); }

Value nonzero_static(Context& cx, Value x, SymInt size, SymInt fill) {
  const Sizes shape{size, x.rank()};
  if (product(shape).is(0)) return weave::full(cx, shape, 0, i64);
  const Value padded = weave::concat(cx, {nonzero(cx, x), weave::full(cx, shape, fill, i64)}, 0);
  return cx.assume_shape(weave::slice(cx, padded, 0, 0, size), shape);
}

}  // namespace

void add_to(Pack& pack) {
  moves(pack, "aten::index_select(Tensor self, int dim, Tensor index) -> Tensor", index_select);
  moves(pack,
        "aten::embedding(Tensor weight, Tensor indices, SymInt padding_idx=-1, bool scale_grad_by_freq=False, bool "
        "sparse=False) -> Tensor",
        embedding);
  moves(pack, "aten::gather(Tensor self, int dim, Tensor index, *, bool sparse_grad=False) -> Tensor", gather);
  moves(pack, "aten::take(Tensor self, Tensor index) -> Tensor", take_flat);
  moves(pack, "aten::take_along_dim(Tensor self, Tensor indices, int? dim=None) -> Tensor", take_along_dim);
  moves(pack, "aten::masked_select(Tensor self, Tensor mask) -> Tensor", masked_select);
  pack.op("aten::nonzero(Tensor self) -> Tensor").rule(since(9), nonzero);
  pack.op("aten::argwhere(Tensor self) -> Tensor").rule(since(9), nonzero);
  pack.op("aten::nonzero_numpy(Tensor self) -> Tensor[]").rule(since(9), nonzero_by_axis);
  pack.op("aten::where(Tensor condition) -> Tensor[]").rule(since(9), nonzero_by_axis);
  pack.op("aten::nonzero_static(Tensor self, *, SymInt size, int fill_value=-1) -> Tensor")
      .rule(since(9), nonzero_static);
}

}  // namespace opweave::opset9::gathering_rules
