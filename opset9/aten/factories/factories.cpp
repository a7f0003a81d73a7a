// New tensors, and copies. Where PyTorch leaves memory uninitialised, it holds zeros.
#include "plugins/common/moving.hpp"
#include "plugins/common/strides.hpp"

namespace opweave::opset9::factories_rules {
namespace {

using namespace common;

using MaybeDType = std::optional<DType>;

DType dtype_of(const Arg& x) {
  if (!is_complex_tensor(x)) return x.as<Value>().dtype();
  return x.as<Complex>().pairs.dtype() == f64 ? c128 : c64;
}

/// A number or a tensor as a tensor of `dtype`. A real dtype drops the imaginary part, unless it is bool.
Arg converted(Context& cx, const Arg& value, DType dtype) {
  if (is_complex(dtype) && is_complex_tensor(value)) return Complex{cx.cast(value.as<Complex>().pairs, real_of(dtype))};
  const auto part = [&](std::size_t which) { return cx.tensor(part_of_data(cx, value, which), real_of(dtype)); };
  if (is_complex(dtype)) return from_parts(cx, part(0), part(1));
  return dtype == boolean && (is_complex_tensor(value) || value.kind() == OPW_COMPLEX) ? part(0) | part(1) : part(0);
}

/// A number or a tensor, broadcast to `shape`.
Arg filled(Context& cx, const Sizes& shape, const Arg& value, DType dtype) {
  const Arg elements = converted(cx, value, dtype);
  if (is_complex(dtype)) return Complex{fit(cx, elements.as<Complex>().pairs, joined(shape, {2}))};
  return fit(cx, elements.as<Value>(), shape);
}

DType default_dtype(const Scalar& value) {
  if (value.kind() == OPW_COMPLEX) return c64;
  if (value.kind() == OPW_BOOL) return boolean;
  if (value.kind() == OPW_INT || value.kind() == OPW_SIZE) return i64;
  return value.is_literal() || is_floating(value.type().dtype) ? f32 : value.type().dtype;
}

Arg full(Context& cx, const Sizes& shape, const Scalar& value, MaybeDType dtype) {
  return filled(cx, shape, value, dtype.value_or(default_dtype(value)));
}

Arg full_like(Context& cx, const Arg& x, const Scalar& value, MaybeDType dtype) {
  return filled(cx, shape_of(x), value, dtype.value_or(dtype_of(x)));
}

Arg new_full(Context& cx, const Arg& x, const Sizes& shape, const Scalar& value, MaybeDType dtype) {
  return filled(cx, shape, value, dtype.value_or(dtype_of(x)));
}

/// `zeros` with `zeros_like` and `new_zeros`, or the like. The last parameters say only where the tensor lives.
void add_constant_factories(Pack& pack, double value, const char* plain, const char* like, const char* fresh) {
  pack.op(plain).rule(
      since(9), [value](Context& cx, const Sizes& shape, MaybeDType dtype) { return full(cx, shape, value, dtype); });
  pack.op(like).rule(since(9),
                     [value](Context& cx, const Arg& x, MaybeDType dtype) { return full_like(cx, x, value, dtype); });
  pack.op(fresh).rule(since(9), [value](Context& cx, const Arg& x, const Sizes& shape, MaybeDType dtype) {
    return new_full(cx, x, shape, value, dtype);
  });
}

Arg empty_in_layout(Context& cx, const Sizes& shape, const Arg& /*layout*/, MaybeDType dtype) {
  return full(cx, shape, 0.0, dtype);
}

Arg new_empty_strided(Context& cx, const Arg& x, const Sizes& shape, const Arg& /*strides*/, MaybeDType dtype) {
  return new_full(cx, x, shape, 0, dtype);
}

Arg scalar_tensor(Context& cx, const Scalar& value, MaybeDType dtype) {
  return converted(cx, value, dtype.value_or(f32));
}

Arg fill(Context& cx, const Arg& x, const Arg& value) { return full_like(cx, x, value, std::nullopt); }

Arg copy(Context& cx, const Arg& x, const Arg& source, bool /*non_blocking*/) { return fill(cx, x, source); }

/// Keeps the first elements, which are those first in memory only if the tensor is contiguous.
Value resize(Context& cx, Value x, const Sizes& shape, std::optional<std::string_view> format) {
  const Arg source = cx.source_argument("self");
  if (source.is_none() || !Memory(source).is_contiguous() ||
      format.value_or("contiguous_format") != "contiguous_format") {
    decline("needs a tensor that is contiguous before and after");
  }
  const SymInt added = product(shape) - x.numel();
  if (added.highest() > 0 && !x.numel().is(0))
    decline("resize_ to more elements exposes uninitialised memory; make a new tensor, such as with torch.zeros");
  return weave::reshape(cx, weave::pad(cx, flatten(cx, x), {0}, {added}), shape);
}

Value resize_as(Context& cx, Value x, Value model, std::optional<std::string_view> format) {
  return resize(cx, x, model.shape(), format);
}

/// resize_ changes no element: the tensor becomes a view of what it was, unless that was empty.
bool resized_aliases(Context& /*cx*/, const AllArguments& arguments) {
  return !product(Memory(arguments.items.front()).shape()).is(0);
}

Value one_hot(Context& cx, Value x, SymInt classes) {
  if (classes.is(-1)) classes = max(cx.to_size(weave::reduce(cx, "ReduceMax", x, count_up(0, x.rank()), false)) + 1, 0);
  return cx.cast(equal(weave::unsqueeze(cx, cx.cast(x, i64), {-1}), weave::iota(cx, classes)), i64);
}

// What the removal of writes calls

Arg assign(Context& cx, const Arg& x, const Arg& value) { return converted(cx, value, dtype_of(x)); }

Value positions(Context& cx, const Arg& x) {
  const Sizes shape = shape_of(x);
  return weave::reshape(cx, weave::iota(cx, product(shape)), shape);
}

Value put(Context& cx, Value x, Value places, Value values) {
  const Value flat = weave::scatter_elements(cx, flatten(cx, x), 0, flatten(cx, places), flatten(cx, values));
  return weave::reshape(cx, flat, x.shape());
}

}  // namespace

void add_to(Pack& pack) {
  pack.op("weave::convert(Tensor self, ScalarType dtype) -> Tensor").rule(since(9), converted);
  pack.op("weave::assign(Tensor self, Tensor value) -> Tensor").rule(since(9), assign);
  pack.op("weave::positions(Tensor self) -> Tensor").rule(since(9), positions);
  pack.op("weave::put(Tensor self, Tensor positions, Tensor values) -> Tensor").rule(since(9), put);

  add_constant_factories(pack, 0,
                         "aten::zeros(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
                         "device=None, bool? pin_memory=None) -> Tensor",
                         "aten::zeros_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
                         "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
                         "aten::new_zeros(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
                         "Device? device=None, bool? pin_memory=None) -> Tensor");
  add_constant_factories(pack, 1,
                         "aten::ones(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, Device? "
                         "device=None, bool? pin_memory=None) -> Tensor",
                         "aten::ones_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
                         "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
                         "aten::new_ones(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
                         "Device? device=None, bool? pin_memory=None) -> Tensor");
  add_constant_factories(pack, 0,
                         "aten::empty.memory_format(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
                         "Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
                         "aten::empty_like(Tensor self, *, ScalarType? dtype=None, Layout? layout=None, Device? "
                         "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
                         "aten::new_empty(Tensor self, SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None, "
                         "Device? device=None, bool? pin_memory=None) -> Tensor");
  pack.op("aten::empty_strided(SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? layout=None, Device? "
          "device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), empty_in_layout);
  pack.op("aten::empty_permuted(SymInt[] size, int[] physical_layout, *, ScalarType? dtype=None, Layout? layout=None, "
          "Device? device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), empty_in_layout);
  pack.op("aten::new_empty_strided(Tensor self, SymInt[] size, SymInt[] stride, *, ScalarType? dtype=None, Layout? "
          "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), new_empty_strided);
  pack.op("aten::full(SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? "
          "device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), full);
  pack.op("aten::full_like(Tensor self, Scalar fill_value, *, ScalarType? dtype=None, Layout? layout=None, Device? "
          "device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor")
      .rule(since(9), full_like);
  pack.op("aten::new_full(Tensor self, SymInt[] size, Scalar fill_value, *, ScalarType? dtype=None, Layout? "
          "layout=None, Device? device=None, bool? pin_memory=None) -> Tensor")
      .rule(since(9), new_full);
  pack.op("aten::scalar_tensor(Scalar s, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? "
          "pin_memory=None) -> Tensor")
      .rule(since(9), scalar_tensor);
  pack.op("aten::one_hot(Tensor self, int num_classes=-1) -> Tensor").rule(since(9), one_hot);

  pack.op("aten::clone(Tensor self, *, MemoryFormat? memory_format=None) -> Tensor").rule(since(9), unchanged);
  pack.op("aten::lift_fresh_copy(Tensor self) -> Tensor").rule(since(9), unchanged);
  pack.op("aten::copy(Tensor self, Tensor src, bool non_blocking=False) -> Tensor").rule(since(9), copy);
  pack.op("aten::fill.Scalar(Tensor self, Scalar value) -> Tensor").rule(since(9), fill);
  pack.op("aten::fill.Tensor(Tensor self, Tensor value) -> Tensor").rule(since(9), fill);
  pack.op("aten::zero(Tensor self) -> Tensor").rule(since(9), [](Context& cx, const Arg& x) { return fill(cx, x, 0); });
  pack.op("aten::resize(Tensor self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor")
      .rule(since(9), resize);
  pack.op("aten::resize_(Tensor(a!) self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor(a!)")
      .twin(writes_self_with("weave::resized"));
  pack.op("weave::resized(Tensor(a) self, SymInt[] size, *, MemoryFormat? memory_format=None) -> Tensor(a)")
      .rule(since(9), resize)
      .aliases_if(resized_aliases);
  const std::string as_template = " self, Tensor the_template, *, MemoryFormat? memory_format=None) -> ";
  pack.op("aten::resize_as(Tensor" + as_template + "Tensor").rule(since(9), resize_as);
  pack.op("aten::resize_as_(Tensor(a!)" + as_template + "Tensor(a!)").twin(writes_self_with("weave::resized_as"));
  pack.op("weave::resized_as(Tensor(a)" + as_template + "Tensor(a)")
      .rule(since(9), resize_as)
      .aliases_if(resized_aliases);
}

}  // namespace opweave::opset9::factories_rules
