// Variances and covariances.
#include "plugins/common/reduction.hpp"

namespace opweave::opset9::statistics_rules {
namespace {

using namespace common;

/// The count less the correction, and never below 0, so that too few samples give NaN or infinity.
Arg degrees_of_freedom(Context& cx, SymInt count, const Scalar& correction, DType dtype) {
  if (correction.kind() == OPW_INT || correction.kind() == OPW_SIZE) return max(count - correction.as<SymInt>(), 0);
  return cx.op("Relu", {cx.tensor(count, dtype) - correction});
}

/// The variance and the mean. Two passes, since the mean of squares less the squared mean cancels.
std::pair<Value, Value> moments(Context& cx, Value x, const Dims& dims, const Scalar& correction, bool keepdim) {
  const Ints axes = reduced_axes(x, dims);
  const Value mean = cx.call("aten::mean.dim", {x, axes, true});
  const Value squares = weave::reduce(cx, "ReduceSumSquare", x - mean, axes, keepdim);
  const Arg freedom = degrees_of_freedom(cx, reduced_count(x, axes), correction.is_none() ? 1 : correction, x.dtype());
  return {squares / freedom, keepdim ? mean : weave::squeeze(cx, mean, axes)};
}

/// Declares the three overloads that var, std, var_mean and std_mean each have.
void add_spread(Pack& pack, const std::string& name, bool root, bool with_mean) {
  const auto general = [=](Context& cx, Value x, const Dims& dims, const Scalar& correction, bool keepdim) {
    const auto [variance, mean] = moments(cx, x, dims, correction, keepdim);
    const Value spread = root ? cx.op("Sqrt", {variance}) : variance;
    return with_mean ? Arg(std::pair(spread, mean)) : Arg(spread);
  };
  const auto declare = [&](const std::string& signature, const Callback& rule) {
    pack.op(name + signature + (with_mean ? " -> (Tensor, Tensor)" : " -> Tensor"))
        .computes_in_float32()
        .rule(since(9), rule);
  };
  declare("(Tensor self, bool unbiased=True)",
          [=](Context& cx, Value x, bool unbiased) { return general(cx, x, {}, unbiased ? 1 : 0, false); });
  declare(".dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False)",
          [=](Context& cx, Value x, const Dims& dims, bool unbiased, bool keepdim) {
            return general(cx, x, dims, unbiased ? 1 : 0, keepdim);
          });
  declare(".correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool keepdim=False)", general);
}

/// Always a matrix. Each row of the input is a variable.
Value covariances(Context& cx, Value input, std::int64_t correction, std::optional<Value> frequencies,
                  std::optional<Value> importances) {
  const Value x = input.rank() == 2 ? input : weave::reshape(cx, input, {1, input.numel()});
  const auto or_ones = [&](const std::optional<Value>& given) {
    return given ? cx.cast(*given, x.dtype()) : weave::full(cx, {x.size(1)}, 1, x.dtype());
  };
  const Value weights = or_ones(frequencies) * or_ones(importances);
  const Value total = sum_over(cx, weights, {0});
  const Value centred = x - sum_over(cx, x * weights, {1}, true) / total;
  const Value bias = importances ? sum_over(cx, weights * or_ones(importances), {0}) / total : cx.tensor(1, x.dtype());
  const Value products = cx.op("MatMul", {centred, weave::permute(cx, centred * weights, {1, 0})});
  return products / cx.op("Relu", {total - bias * correction});
}

Value scalar_if_single(Context& cx, Value matrix) {
  return matrix.size(0).is(1) ? weave::squeeze(cx, matrix, {0, 1}) : matrix;
}

Value cov(Context& cx, Value x, std::int64_t correction, std::optional<Value> frequencies,
          std::optional<Value> importances) {
  return scalar_if_single(cx, covariances(cx, x, correction, frequencies, importances));
}

Value corrcoef(Context& cx, Value x) {
  const Value matrix = covariances(cx, x, 1, {}, {});
  const Value spread = cx.op("Sqrt", {cx.call("aten::diagonal", {matrix})});
  return scalar_if_single(cx, weave::clip(cx, matrix / weave::unsqueeze(cx, spread, {1}) / spread, -1, 1));
}

}  // namespace

void add_to(Pack& pack) {
  add_spread(pack, "aten::var", false, false);
  add_spread(pack, "aten::std", true, false);
  add_spread(pack, "aten::var_mean", false, true);
  add_spread(pack, "aten::std_mean", true, true);
  pack.op("aten::cov(Tensor self, *, int correction=1, Tensor? fweights=None, Tensor? aweights=None) -> Tensor")
      .promotes_to_float("self")
      .computes_in_float32()
      .rule(since(9), cov);
  pack.op("aten::corrcoef(Tensor self) -> Tensor")
      .promotes_to_float("self")
      .computes_in_float32()
      .rule(since(9), corrcoef);
}

}  // namespace opweave::opset9::statistics_rules
