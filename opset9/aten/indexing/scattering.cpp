// Operators that write by index or by mask.
#include <functional>

#include "plugins/common/moving.hpp"

namespace opweave::opset9::scattering_rules {
namespace {

using namespace common;

/// Writes updates into a tensor, at places that are already chosen, with one of the blocks' reductions.
using Writer = std::function<Value(Value x, Value updates, std::string_view reduction)>;

std::string_view onnx_reduction(std::string_view name) {
  if (name == "sum" || name == "add" || name == "mean") return "add";
  if (name == "prod" || name == "multiply") return "mul";
  if (name == "amax" || name == "max") return "max";
  if (name == "amin" || name == "min") return "min";
  decline("does not know the reduction " + std::string(name));
}

Value reduce_into(Context& cx, const Writer& write, Value x, Value updates, std::string_view name, bool include_self) {
  const std::string_view reduction = onnx_reduction(name);
  Value start = x;
  if (!include_self) {
    // For max and min, any one of a place's own updates is as good as an identity.
    const bool picks = reduction == "max" || reduction == "min";
    start = write(x, picks ? updates : cx.tensor(reduction == "mul" ? 1 : 0, x.dtype()), "none");
  }
  const Value total = write(start, updates, reduction);
  if (name != "mean") return total;
  const Value hits = write(weave::full(cx, x.shape(), 0, i64), cx.tensor(1), "add");
  const Value count = cx.cast(include_self ? hits + 1 : where(hits > 0, hits, 1), x.dtype());
  return is_floating(x.dtype()) ? total / count : cx.call("aten::floor_divide", {total, count});
}

// One index for each element

/// The source may be larger than the index, and is a number for scatter.value.
Writer element_writer(Context& cx, std::int64_t dim, Value index) {
  return [&cx, dim, index](Value x, Value source, std::string_view reduction) {
    if (index.numel().is(0)) return x;
    const Value places = at_least_1d(cx, cx.cast(index, i64));
    for (std::int64_t axis = 0; axis < source.rank(); ++axis) {
      source = weave::slice(cx, source, axis, 0, places.size(axis));
    }
    const Value updates =
        source.rank() == 0 ? fit(cx, source, places.shape()) : cx.assume_shape(source, places.shape());
    return weave::reshape(cx, weave::scatter_elements(cx, at_least_1d(cx, x), dim, places, updates, reduction),
                          x.shape());
  };
}

Value scatter(Context& cx, Value x, std::int64_t dim, Value index, const Arg& source) {
  return element_writer(cx, dim, index)(x, cx.tensor(source, x.dtype()), "none");
}

Value scatter_reduce(Context& cx, Value x, std::int64_t dim, Value index, const Arg& source, std::string_view name,
                     bool include_self) {
  return reduce_into(cx, element_writer(cx, dim, index), x, cx.tensor(source, x.dtype()), name, include_self);
}

Value scatter_onto(Context& cx, Value x, std::int64_t dim, Value index, const Arg& source, std::string_view name) {
  return scatter_reduce(cx, x, dim, index, source, name, true);
}

Value scatter_add(Context& cx, Value x, std::int64_t dim, Value index, Value source) {
  return scatter_onto(cx, x, dim, index, source, "add");
}

// One index for each slice

Writer slice_writer(Context& cx, std::int64_t dim, Value index) {
  return [&cx, dim, index](Value x, Value source, std::string_view reduction) {
    const Value places = at_least_1d(cx, cx.cast(index, i64));
    return weave::reshape(cx, put_slices(cx, at_least_1d(cx, x), dim, places, source, reduction), x.shape());
  };
}

Value index_copy(Context& cx, Value x, std::int64_t dim, Value index, Value source) {
  return slice_writer(cx, dim, index)(x, source, "none");
}

Value index_fill(Context& cx, Value x, std::int64_t dim, Value index, const Arg& value) {
  return index_copy(cx, x, dim, weave::wrap_indices(cx, index, x.size(dim)), cx.tensor(value, x.dtype()));
}

Value index_add(Context& cx, Value x, std::int64_t dim, Value index, Value source, const Scalar& alpha) {
  if (alpha.kind() == OPW_COMPLEX) decline("needs a real alpha");
  if (!alpha.is(1)) source = cx.call("aten::mul.Tensor", {source, cx.tensor(alpha, x.dtype())});
  return slice_writer(cx, dim, index)(x, source, "add");
}

Value index_reduce(Context& cx, Value x, std::int64_t dim, Value index, Value source, std::string_view name,
                   bool include_self) {
  return reduce_into(cx, slice_writer(cx, dim, index), x, source, name, include_self);
}

// Row-major positions

Value put(Context& cx, Value x, Value index, Value source, bool accumulate) {
  const Value places = weave::wrap_indices(cx, flatten(cx, index), x.numel());
  const Value flat = put_slices(cx, flatten(cx, x), 0, places, flatten(cx, source), accumulate ? "add" : "none");
  return weave::reshape(cx, flat, x.shape());
}

Value masked_scatter(Context& cx, Value x, Value mask, Value source) {
  const Sizes shape = broadcast(x.shape(), mask.shape());
  const Value places = nonzero_positions(cx, fit(cx, mask, shape));
  const Value used = cx.assume_shape(weave::slice(cx, flatten(cx, source), 0, 0, places.size(0)), places.shape());
  return cx.call("weave::put", {fit(cx, x, shape), places, used});
}

}  // namespace

void add_to(Pack& pack) {
  moves(pack, "aten::scatter.src(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", scatter, {0, 3});
  moves(pack, "aten::scatter.value(Tensor self, int dim, Tensor index, Scalar value) -> Tensor", scatter, {0, 3});
  moves(pack, "aten::scatter_add(Tensor self, int dim, Tensor index, Tensor src) -> Tensor", scatter_add, {0, 3});
  pack.op("aten::scatter.reduce(Tensor self, int dim, Tensor index, Tensor src, *, str reduce) -> Tensor")
      .rule(since(9), scatter_onto);
  pack.op("aten::scatter.value_reduce(Tensor self, int dim, Tensor index, Scalar value, *, str reduce) -> Tensor")
      .rule(since(9), scatter_onto);
  pack.op("aten::scatter_reduce.two(Tensor self, int dim, Tensor index, Tensor src, str reduce, *, bool "
          "include_self=True) -> Tensor")
      .rule(since(9), scatter_reduce)
      .computes_in_float32();

  moves(pack, "aten::index_copy(Tensor self, int dim, Tensor index, Tensor source) -> Tensor", index_copy, {0, 3});
  moves(pack, "aten::index_fill.int_Scalar(Tensor self, int dim, Tensor index, Scalar value) -> Tensor", index_fill,
        {0, 3});
  moves(pack, "aten::index_fill.int_Tensor(Tensor self, int dim, Tensor index, Tensor value) -> Tensor", index_fill,
        {0, 3});
  moves(pack, "aten::index_add(Tensor self, int dim, Tensor index, Tensor source, *, Scalar alpha=1) -> Tensor",
        index_add, {0, 3});
  pack.op("aten::index_reduce(Tensor self, int dim, Tensor index, Tensor source, str reduce, *, bool "
          "include_self=True) -> Tensor")
      .rule(since(9), index_reduce)
      .computes_in_float32();

  moves(pack, "aten::put(Tensor self, Tensor index, Tensor source, bool accumulate=False) -> Tensor", put, {0, 2});
  moves(pack, "aten::masked_scatter(Tensor self, Tensor mask, Tensor source) -> Tensor", masked_scatter, {0, 2});
}

}  // namespace opweave::opset9::scattering_rules
