// Losses that compare element with element, or vector with vector. Those over classes are in class_loss.cpp.
#include "loss.hpp"

#include <numbers>

namespace opweave::opset9::loss_rules {
namespace {

using namespace common;

using Weight = std::optional<Value>;

Value log(Context& cx, Value x) { return cx.op("Log", {x}); }
Value log1p(Context& cx, Value x) { return cx.call("aten::log1p", {x}); }
Value log_sigmoid(Context& cx, Value x) { return cx.call("aten::log_sigmoid", {x}); }
Value weighted(Context& cx, Value x, Weight weight) { return weight ? x * cx.cast(*weight, x.dtype()) : x; }

Value l1(Context& cx, Value x, Value target, std::int64_t reduction) {
  return reduce_losses(cx, cx.op("Abs", {x - target}), reduction);
}

Value mse(Context& cx, Value x, Value target, std::int64_t reduction) {
  return reduce_losses(cx, (x - target) * (x - target), reduction);
}

Value smooth_l1(Context& cx, Value x, Value target, std::int64_t reduction, double beta) {
  if (beta == 0) return l1(cx, x, target, reduction);
  const Value gap = cx.op("Abs", {x - target});
  return reduce_losses(cx, where(gap < beta, gap * gap * (0.5 / beta), gap - (0.5 * beta)), reduction);
}

Value huber(Context& cx, Value x, Value target, std::int64_t reduction, double delta) {
  return smooth_l1(cx, x, target, reduction, delta) * delta;
}

Value binary_cross_entropy(Context& cx, Value x, Value target, Weight weight, std::int64_t reduction) {
  constexpr int lowest_log = -100;
  const Value losses =
      (target - 1) * at_least(cx, log1p(cx, -x), lowest_log) - target * at_least(cx, log(cx, x), lowest_log);
  return reduce_losses(cx, weighted(cx, losses, weight), reduction);
}

Value binary_cross_entropy_with_logits(Context& cx, Value x, Value target, Weight weight, Weight positive_weight,
                                       std::int64_t reduction) {
  Value log_chance = log_sigmoid(cx, x);
  if (positive_weight) log_chance = log_chance * ((cx.cast(*positive_weight, x.dtype()) - 1) * target + 1);
  return reduce_losses(cx, weighted(cx, (1 - target) * x - log_chance, weight), reduction);
}

Value soft_margin(Context& cx, Value x, Value target, std::int64_t reduction) {
  return reduce_losses(cx, log1p(cx, cx.op("Exp", {-x * cx.cast(target, x.dtype())})), reduction);
}

Value kl_div(Context& cx, Value x, Value target, std::int64_t reduction, bool log_target) {
  if (log_target) return reduce_losses(cx, cx.op("Exp", {target}) * (target - x), reduction);
  return reduce_losses(cx, cx.call("aten::xlogy.Tensor", {target, target}) - target * x, reduction);
}

Value poisson_nll(Context& cx, Value x, Value target, bool log_input, bool full, double eps, std::int64_t reduction) {
  Value losses = log_input ? cx.op("Exp", {x}) - target * x : x - target * log(cx, x + eps);
  if (full) {
    const Value stirling = target * log(cx, target) - target + log(cx, target * (2 * std::numbers::pi)) * 0.5;
    losses = losses + where(target > 1, stirling, 0);
  }
  return reduce_losses(cx, losses, reduction);
}

Value is_label(Context& cx, Value target, int label) { return cx.call("aten::eq.Scalar", {target, label}); }

Value hinge_embedding(Context& cx, Value x, Value target, double margin, std::int64_t reduction) {
  const Value apart = where(is_label(cx, target, 1), 0, at_least(cx, margin - x, 0));
  return reduce_losses(cx, apart + where(is_label(cx, target, -1), 0, x), reduction);
}

Value margin_ranking(Context& cx, Value a, Value b, Value target, double margin, std::int64_t reduction) {
  return reduce_losses(cx, at_least(cx, margin - target * (a - b), 0), reduction);
}

Value cosine_embedding(Context& cx, Value a, Value b, Value target, double margin, std::int64_t reduction) {
  constexpr double eps = 1e-12;
  const auto dot = [&](Value x, Value y) { return sum_over(cx, x * y, {target.rank()}); };
  const Value cosine = dot(a, b) / cx.op("Sqrt", {(dot(a, a) + eps) * (dot(b, b) + eps)});
  const Value apart = where(is_label(cx, target, -1), at_least(cx, cosine - margin, 0), 0);
  return reduce_losses(cx, where(is_label(cx, target, 1), 1 - cosine, apart), reduction);
}

Value triplet_margin(Context& cx, Value anchor, Value positive, Value negative, double margin, double order, double eps,
                     bool swap, std::int64_t reduction) {
  const auto distance = [&](Value a, Value b) { return cx.call("aten::pairwise_distance", {a, b, order, eps}); };
  Value apart = distance(anchor, negative);
  if (swap) apart = cx.call("aten::minimum", {apart, distance(positive, negative)});
  return reduce_losses(cx, at_least(cx, margin + distance(anchor, positive) - apart, 0), reduction);
}

}  // namespace

void add_to(Pack& pack) {
  const auto add = [&](const std::string& signature, const char* promoted, const Callback& rule) {
    pack.op(signature + " -> Tensor").promotes_to_float(promoted).computes_in_float32().rule(since(9), rule);
  };
  pack.op("aten::l1_loss(Tensor self, Tensor target, int reduction=1) -> Tensor")
      .promotes("self target")
      .rule(since(9), l1);
  add("aten::mse_loss(Tensor self, Tensor target, int reduction=1)", "self target", mse);
  add("aten::smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1.)", "self target", smooth_l1);
  add("aten::huber_loss(Tensor self, Tensor target, int reduction=1, float delta=1.)", "self target", huber);
  add("aten::binary_cross_entropy(Tensor self, Tensor target, Tensor? weight=None, int reduction=1)", "self target",
      binary_cross_entropy);
  add("aten::binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, "
      "Tensor? pos_weight=None, int reduction=1)",
      "self target", binary_cross_entropy_with_logits);
  add("aten::soft_margin_loss(Tensor self, Tensor target, int reduction=1)", "self", soft_margin);
  add("aten::kl_div(Tensor self, Tensor target, int reduction=1, *, bool log_target=False)", "self target", kl_div);
  add("aten::poisson_nll_loss(Tensor input, Tensor target, bool log_input, bool full, float eps, int reduction)",
      "input target", poisson_nll);
  add("aten::hinge_embedding_loss(Tensor self, Tensor target, float margin=1., int reduction=1)", "self",
      hinge_embedding);
  add("aten::margin_ranking_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1)",
      "input1 input2 target", margin_ranking);
  add("aten::cosine_embedding_loss(Tensor input1, Tensor input2, Tensor target, float margin=0., int reduction=1)",
      "input1 input2", cosine_embedding);
  add("aten::triplet_margin_loss(Tensor anchor, Tensor positive, Tensor negative, float margin=1., float p=2., "
      "float eps=9.9999999999999995e-07, bool swap=False, int reduction=1)",
      "anchor positive negative", triplet_margin);
}

}  // namespace opweave::opset9::loss_rules
