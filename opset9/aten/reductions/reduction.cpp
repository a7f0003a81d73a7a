// Sums, products, means, extremes and counts.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::reduction_rules {
namespace {

using namespace common;

using OptionalDType = std::optional<DType>;

Value sum(Context& cx, Value x, const Dims& dims, bool keepdim, OptionalDType dtype) {
  return sum_over(cx, accumulated(cx, x, dtype), reduced_axes(x, dims), keepdim);
}

Value prod(Context& cx, Value x, const Dims& dims, bool keepdim, OptionalDType dtype) {
  return weave::reduce(cx, "ReduceProd", accumulated(cx, x, dtype), reduced_axes(x, dims), keepdim);
}

Value mean(Context& cx, Value input, const Dims& dims, bool keepdim, OptionalDType dtype) {
  const Value x = cx.cast(input, dtype.value_or(input.dtype()));
  const Ints axes = reduced_axes(x, dims);
  if (!x.has_rank() || reduced_count(x, axes).lowest() > 0) return weave::reduce(cx, "ReduceMean", x, axes, keepdim);
  // The mean of nothing is NaN in PyTorch, and undefined in ONNX.
  return cx.cast(sum_over(cx, at_least_float32(x), axes, keepdim) / reduced_count(x, axes), x.dtype());
}

Value nansum(Context& cx, Value x, const Dims& dims, bool keepdim, OptionalDType dtype) {
  return sum(cx, is_floating(x.dtype()) ? where(cx.op("IsNaN", {x}), 0, x) : x, dims, keepdim, dtype);
}

Value nanmean(Context& cx, Value x, const Dims& dims, bool keepdim, OptionalDType dtype) {
  const DType result = dtype.value_or(x.dtype());
  const Value total = nansum(cx, x, dims, keepdim, promote(result, f32));
  const Value count = count_over(cx, ~cx.op("IsNaN", {x}), reduced_axes(x, dims), keepdim);
  return cx.cast(total / cx.cast(count, total.dtype()), result);
}

/// The overload that reduces everything.
Callback over_everything(Value (*rule)(Context&, Value, const Dims&, bool, OptionalDType)) {
  return [rule](Context& cx, Value x, OptionalDType dtype) { return rule(cx, x, {}, false, dtype); };
}

bool sums_nothing(const Sizes& from, const Sizes& to) {
  return !to.empty() && from.size() == to.size() &&
         std::ranges::equal(from, to, [](SymInt a, SymInt b) { return a.is(1) || !b.is(1); });
}

Value sum_to_size(Context& cx, Value x, const Sizes& size) {
  if (sums_nothing(x.shape(), size)) return x;
  const std::int64_t leading = x.rank() - std::ssize(size);
  Ints axes = every_axis(x);
  std::erase_if(axes, [&](std::int64_t axis) {
    return axis >= leading && !size[static_cast<std::size_t>(axis - leading)].is(1);
  });
  return weave::reshape(cx, sum(cx, x, axes, true, {}), size);
}

// Extremes. PyTorch lets NaN win; ONNX does not say, and onnxruntime mostly skips it.

/// A sum of magnitudes is NaN only if one of them is, which takes a single pass to find out.
Value nan_witness(Context& cx, Value x, const Ints& axes, bool keepdim) {
  return weave::reduce(cx, "ReduceL1", x, axes, keepdim);
}

template <bool Largest>
Value extreme(Context& cx, Value x, const Dims& dims, bool keepdim) {
  const Ints axes = reduced_axes(x, dims);
  const Value found = weave::reduce(cx, Largest ? "ReduceMax" : "ReduceMin", x, axes, keepdim);
  if (!is_floating(x.dtype()) || axes.empty()) return found;
  const Value witness = nan_witness(cx, x, axes, keepdim);
  return where(cx.op("IsNaN", {witness}), witness, found);
}

template <bool Largest>
Value arg_extreme(Context& cx, Value x, std::optional<std::int64_t> dim, bool keepdim) {
  if (x.rank() == 0) return cx.tensor(0, i64);
  if (!dim) {
    const Value place = arg_extreme<Largest>(cx, as_vector(cx, x), 0, false);
    return keepdim ? weave::unsqueeze(cx, place, every_axis(x)) : place;
  }
  const Value place = place_of_extreme(cx, x, *dim, Largest, keepdim);
  if (!is_floating(x.dtype())) return place;
  const Value first_nan = place_of_extreme(cx, cx.cast(cx.op("IsNaN", {x}), f32), *dim, true, keepdim);
  return where(cx.op("IsNaN", {nan_witness(cx, x, {*dim}, keepdim)}), first_nan, place);
}

template <bool Largest>
void add_extreme(Pack& pack, const std::string& name, const std::string& of_values, const std::string& of_indices) {
  pack.op(name + "(Tensor self) -> Tensor").rule(since(9), [](Context& cx, Value x) {
    return extreme<Largest>(cx, x, {}, false);
  });
  pack.op(name + ".dim(Tensor self, int dim, bool keepdim=False) -> (Tensor values, Tensor indices)")
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool keepdim) {
        return std::pair(extreme<Largest>(cx, x, Ints{dim}, keepdim),
                         cx.uses_result(1) ? arg_extreme<Largest>(cx, x, dim, keepdim) : Value());
      });
  pack.op(of_values + "(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor").rule(since(9), extreme<Largest>);
  pack.op(of_indices + "(Tensor self, int? dim=None, bool keepdim=False) -> Tensor")
      .rule(since(9), arg_extreme<Largest>);
}

Dims one_or_all(std::optional<std::int64_t> dim) { return dim ? Dims(Ints{*dim}) : Dims(); }

std::pair<Value, Value> aminmax(Context& cx, Value x, std::optional<std::int64_t> dim, bool keepdim) {
  return {extreme<false>(cx, x, one_or_all(dim), keepdim), extreme<true>(cx, x, one_or_all(dim), keepdim)};
}

// Truth

/// Unlike other reductions, these take an empty `dim` to mean no axes. uint8 stays uint8.
template <bool All>
Value quantify(Context& cx, Value x, const Dims& dims, bool keepdim) {
  const Ints axes = dims && dims->empty() ? Ints{} : reduced_axes(x, dims);
  const Value flags = cx.cast(x, boolean);
  Value result;
  if (reduced_count(x, axes).lowest() > 0) {
    result = weave::reduce(cx, All ? "ReduceMin" : "ReduceMax", flags, axes, keepdim);
  } else {  // runtimes disagree on the extreme of nothing
    result = All ? count_over(cx, ~flags, axes, keepdim) < 1 : count_over(cx, flags, axes, keepdim) > 0;
  }
  return x.dtype() == u8 ? cx.cast(result, u8) : result;
}

template <bool All>
void add_quantifier(Pack& pack, const std::string& name, const std::string& assertion) {
  const Callback everything = [](Context& cx, Value x) { return quantify<All>(cx, x, {}, false); };
  pack.op(name + "(Tensor self) -> Tensor").rule(since(9), everything);
  pack.op(assertion + "(Tensor self) -> Tensor").rule(since(9), everything);
  pack.op(name + ".dim(Tensor self, int dim, bool keepdim=False) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool keepdim) {
        return quantify<All>(cx, x, Ints{dim}, keepdim);
      });
  pack.op(name + ".dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor").rule(since(9), quantify<All>);
}

Scalar all_equal(Context& cx, Value a, Value b) {
  if (a.rank() != b.rank()) return false;
  for (const std::int64_t axis : every_axis(a)) {
    if (a.size(axis).known() && b.size(axis).known() && *a.size(axis) != *b.size(axis)) return false;
    if (!a.size(axis).same_as(b.size(axis))) decline("needs sizes that are known to be equal, or known to differ");
  }
  return cx.to_number(quantify<true>(cx, cx.call("aten::eq.Tensor", {a, b}), {}, false));
}

Scalar all_close(Context& cx, const AllArguments& arguments) {
  return cx.to_number(quantify<true>(cx, cx.call("aten::isclose", arguments.items), {}, false));
}

/// The exclusive or of the elements as 64-bit words: each bit of it is the parity of a sum.
Value hash_tensor(Context& cx, Value x, const Dims& dims, bool keepdim, std::int64_t mode) {
  if (mode != 0) decline("only mode=0 is supported");
  const Value words = is_floating(x.dtype()) ? cx.call("aten::view.dtype", {cx.cast(x, f64), i64}) : cx.cast(x, i64);
  Ints axes = reduced_axes(x, dims);
  for (std::int64_t& axis : axes) axis = x.axis(axis);
  Ints weights;
  for (int bit = 0; bit < bits_of(i64); ++bit) weights.push_back(std::int64_t{1} << bit);
  const Value masks = cx.tensor(weights, i64);
  const Value bits = cx.call("aten::bitwise_and.Tensor", {weave::unsqueeze(cx, words, {-1}), masks});
  const Value counts = count_over(cx, cx.cast(bits, boolean), axes, keepdim);
  return cx.cast(sum_over(cx, (counts - counts / 2 * 2) * masks, {-1}), u64);
}

Value count_nonzero(Context& cx, Value x, const Dims& dims) {
  return count_over(cx, cx.cast(x, boolean), reduced_axes(x, dims));
}

/// Written out, because onnxruntime's ReduceLogSumExp makes NaN of a tensor that is all infinite.
Value logsumexp(Context& cx, Value x, const Dims& dims, bool keepdim) {
  const Ints axes = reduced_axes(x, dims);
  if (axes.empty()) return x;
  const Value shift = finite_or_zero(cx, weave::reduce(cx, "ReduceMax", x, axes, true));
  const Value result = cx.op("Log", {sum_over(cx, cx.op("Exp", {x - shift}), axes, true)}) + shift;
  return keepdim ? result : weave::squeeze(cx, result, axes);
}

}  // namespace

void add_to(Pack& pack) {
  const std::string whole = "(Tensor self, *, ScalarType? dtype=None) -> Tensor";
  const std::string rest = ", bool keepdim=False, *, ScalarType? dtype=None) -> Tensor";
  pack.op("aten::sum" + whole).rule(since(9), over_everything(sum));
  pack.op("aten::sum.dim_IntList(Tensor self, int[1]? dim" + rest).rule(since(9), sum);
  pack.op("aten::mean" + whole).rule(since(9), over_everything(mean));
  pack.op("aten::mean.dim(Tensor self, int[1]? dim" + rest).rule(since(9), mean);
  pack.op("aten::prod" + whole).rule(since(9), over_everything(prod));
  pack.op("aten::prod.dim_int(Tensor self, int dim" + rest)
      .rule(since(9), [](Context& cx, Value x, std::int64_t dim, bool keepdim, OptionalDType dtype) {
        return prod(cx, x, Ints{dim}, keepdim, dtype);
      });
  pack.op("aten::nansum(Tensor self, int[1]? dim=None" + rest).rule(since(9), nansum);
  pack.op("aten::nanmean(Tensor self, int[1]? dim=None" + rest).rule(since(9), nanmean);
  pack.op("aten::sum_to_size(Tensor self, SymInt[] size) -> Tensor")
      .aliases_if(
          [](Context&, const Arg& x, const Sizes& size) { return sums_nothing(Arg(x.type().shape).as<Sizes>(), size); })
      .rule(since(9), sum_to_size);
  pack.op("aten::trace(Tensor self) -> Tensor").rule(since(9), [](Context& cx, Value x) {
    return sum(cx, cx.call("aten::diagonal", {x}), {}, false, {});
  });

  add_extreme<true>(pack, "aten::max", "aten::amax", "aten::argmax");
  add_extreme<false>(pack, "aten::min", "aten::amin", "aten::argmin");
  pack.op("aten::aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor min, Tensor max)")
      .rule(since(9), aminmax);

  add_quantifier<true>(pack, "aten::all", "aten::_is_all_true");
  add_quantifier<false>(pack, "aten::any", "aten::_is_any_true");
  pack.op("aten::equal(Tensor self, Tensor other) -> bool").rule(since(9), all_equal);
  pack.op("aten::allclose(Tensor self, Tensor other, float rtol=1.0000000000000001e-05, float atol=1e-08, "
          "bool equal_nan=False) -> bool")
      .rule(since(9), all_close);
  pack.op("aten::hash_tensor(Tensor self, int[1] dim=[], *, bool keepdim=False, int mode=0) -> Tensor")
      .rule(since(9), hash_tensor);
  pack.op("aten::count_nonzero.dim_IntList(Tensor self, int[] dim) -> Tensor").rule(since(9), count_nonzero);
  pack.op("aten::count_nonzero(Tensor self, int? dim=None) -> Tensor")
      .rule(since(9), [](Context& cx, Value x, std::optional<std::int64_t> dim) {
        return count_nonzero(cx, x, one_or_all(dim));
      });

  for (const std::string name : {"aten::logsumexp", "aten::special_logsumexp"}) {
    pack.op(name + "(Tensor self, int[1] dim, bool keepdim=False) -> Tensor")
        .promotes_to_float("self")
        .computes_in_float32()
        .rule(since(9), logsumexp);
  }
}

}  // namespace opweave::opset9::reduction_rules
