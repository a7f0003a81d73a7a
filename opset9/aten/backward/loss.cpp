// The gradients of losses and distances.
#include "opset9/aten/losses/loss.hpp"

#include "plugins/common/elementwise.hpp"
#include "plugins/common/loops.hpp"

namespace opweave::opset9::loss_gradients {
namespace {

using namespace common;

/// The gradient of a reduced loss, from the slope of each element's loss.
Value weighed(Value g, Value slopes, std::int64_t reduction) {
  return reduction_numbered(reduction) == Reduction::mean ? slopes * (g / slopes.numel()) : slopes * g;
}

Value mse(Context&, Value g, Value x, Value target, std::int64_t reduction) {
  return weighed(g, (x - target) * 2, reduction);
}

Value huber(Context&, Value g, Value x, Value target, std::int64_t reduction, double delta) {
  return weighed(g, clip(x - target, -delta, delta), reduction);
}

Value smooth_l1(Context&, Value g, Value x, Value target, std::int64_t reduction, double beta) {
  const Value gap = x - target;
  return weighed(g, where(gap <= -beta, -1, where(gap >= beta, 1, gap / beta)), reduction);
}

Value soft_margin(Context& cx, Value g, Value x, Value target, std::int64_t reduction) {
  return weighed(g, -target * cx.call("aten::sigmoid", {-target * x}), reduction);
}

Value binary_cross_entropy(Context&, Value g, Value x, Value target, std::optional<Value> weight,
                           std::int64_t reduction) {
  constexpr double least_divisor = 1e-12;
  const Value slopes = (x - target) / maximum((1 - x) * x, least_divisor);
  return weighed(g, weight ? slopes * *weight : slopes, reduction);
}

Value nll(Context& cx, Value g, Value scores, Value target, std::optional<Value> weight, std::int64_t reduction,
          SymInt ignore_index, Value total_weight) {
  const std::int64_t axis = scores.rank() == 1 ? 0 : 1;
  const Value classes = weave::reshape(cx, cx.cast(target, i64), shape_with(scores, axis, {1}));
  if (g.rank() > 0) g = weave::reshape(cx, g, classes.shape());
  if (reduction_numbered(reduction) == Reduction::mean) g = g / total_weight;
  const Value counted = ~equal(classes, ignore_index);
  if (weight) g = g * pick(cx, *weight, 0, where(counted, classes, 0));
  return where(counted & equal(classes, along(cx, weave::iota(cx, scores.size(axis)), axis, scores.rank())), -g, 0);
}

/// The slope of a norm by each element of the vector.
Value norm_slopes(Context& cx, Value gaps, Value norms, double order) {
  const Value sign = cx.op("Sign", {gaps});
  if (order == 0) return weave::full(cx, gaps.shape(), 0, gaps.dtype());
  if (order == 1) return sign;
  if (std::isinf(order)) return where(equal(abs(gaps), norms), sign, 0);
  const Value slopes = order == 2 ? gaps / norms : sign * cx.op("Pow", {abs(gaps) / norms, like(gaps, order - 1)});
  return where(equal(gaps, 0), 0, slopes);
}

Value cdist(Context& cx, Value g, Value a, Value b, double order, Value distances) {
  const Sizes shape = joined(sizes_before(g, -1), {a.size(-1)});
  return in_chunks(cx, shape, -2, product(sizes_before(g, -2)) * b.size(-2) * b.size(-1), [&](const Rows& rows) {
    const auto own = [&](Value x, std::int64_t added) { return weave::unsqueeze(cx, rows(x, -2), {added}); };
    const Value gaps = own(a, -2) - weave::unsqueeze(cx, b, {-3});
    return sum_over(cx, own(g, -1) * norm_slopes(cx, gaps, own(distances, -1), order), {-2});
  });
}

Value pdist(Context& cx, Value g, Value x, double order, Value distances) {
  const SymInt count = x.size(0);
  const Value row = iota_column(cx, count);
  const Value column = weave::iota(cx, count);
  const Value first = where(row < column, row, column);
  const Value pair = first * (count * 2 - 1 - first) / 2 + abs(row - column) - 1;
  const Value positions = where(equal(row, column), 0, pair + 1);
  const auto as_matrix = [&](Value condensed) { return pick(cx, weave::pad(cx, condensed, {1}, {0}), 0, positions); };
  return cdist(cx, as_matrix(g), x, x, order, as_matrix(distances));
}

}  // namespace

void add_to(Pack& pack) {
  const auto op = [&](const std::string& name, const std::string& parameters, const Callback& rule) {
    pack.op(name + "(" + parameters + ") -> Tensor").computes_in_float32().rule(since(9), rule);
  };
  const std::string against = "Tensor grad_output, Tensor self, Tensor target, ";
  op("aten::mse_loss_backward", against + "int reduction", mse);
  op("aten::huber_loss_backward", against + "int reduction, float delta", huber);
  op("aten::smooth_l1_loss_backward", against + "int reduction, float beta", smooth_l1);
  op("aten::soft_margin_loss_backward", against + "int reduction", soft_margin);
  op("aten::binary_cross_entropy_backward", against + "Tensor? weight=None, int reduction=1", binary_cross_entropy);
  for (const char* name : {"aten::nll_loss_backward", "aten::nll_loss2d_backward"}) {
    op(name, against + "Tensor? weight, int reduction, SymInt ignore_index, Tensor total_weight", nll);
  }
  op("aten::_cdist_backward", "Tensor grad, Tensor x1, Tensor x2, float p, Tensor cdist", cdist);
  op("aten::_pdist_backward", "Tensor grad, Tensor self, float p, Tensor pdist", pdist);
}

}  // namespace opweave::opset9::loss_gradients
