// Losses over classes. Scores are [classes] or [batch, classes, ...], and targets lack the axis of the classes.
#include "loss.hpp"

namespace opweave::opset9::class_loss_rules {
namespace {

using namespace common;

using Weight = std::optional<Value>;

std::int64_t class_axis(Value scores) { return scores.rank() == 1 ? 0 : 1; }

// The score of each target's class.
Value picked(Context& cx, Value scores, Value classes) {
  const std::int64_t axis = class_axis(scores);
  return weave::squeeze(cx, weave::gather_elements(cx, scores, axis, weave::unsqueeze(cx, classes, {axis})), {axis});
}

Value weighted_classes(Context& cx, Value scores, Weight weight) {
  return weight ? scores * with_trailing_axes(cx, *weight, scores.rank() - 1 - class_axis(scores)) : scores;
}

struct Targets {
  Value ignored;
  Value classes;  ///< 0 where ignored
  Value weights;  ///< 0 where ignored

  Targets(Context& cx, Value scores, Value target, Weight weight, SymInt ignore_index) {
    target = cx.cast(scores.rank() == 1 ? weave::reshape(cx, target, {}) : target, i64);
    ignored = equal(target, ignore_index);
    classes = where(ignored, 0, target);
    weights = where(ignored, 0, weight ? pick(cx, *weight, 0, classes) : cx.tensor(1, scores.dtype()));
  }

  [[nodiscard]] Value total_weight(Context& cx) const { return cx.call("aten::sum", {weights}); }

  // The mean is over the targets' weights, not their number.
  [[nodiscard]] Value reduce(Context& cx, Value losses, std::int64_t reduction) const {
    losses = where(ignored, 0, losses);
    if (reduction_numbered(reduction) != Reduction::mean) return reduce_losses(cx, losses, reduction);
    return cx.call("aten::sum", {losses}) / total_weight(cx);
  }
};

std::pair<Value, Value> nll_with_total(Context& cx, Value log_chances, Value target, Weight weight,
                                       std::int64_t reduction, SymInt ignore_index) {
  const Targets targets(cx, log_chances, target, weight, ignore_index);
  const bool unreduced = reduction_numbered(reduction) == Reduction::none && log_chances.rank() > 1;
  return {targets.reduce(cx, -picked(cx, log_chances, targets.classes) * targets.weights, reduction),
          unreduced ? cx.tensor(0, log_chances.dtype()) : targets.total_weight(cx)};
}

Value nll(Context& cx, Value log_chances, Value target, Weight weight, std::int64_t reduction, SymInt ignore_index) {
  return nll_with_total(cx, log_chances, target, weight, reduction, ignore_index).first;
}

Value cross_entropy(Context& cx, Value scores, Value target, Weight weight, std::int64_t reduction, SymInt ignore_index,
                    double smoothing) {
  const std::int64_t axis = class_axis(scores);
  const Value log_chances = weave::log_softmax(cx, scores, axis);
  const Value even_share = cx.tensor(smoothing, scores.dtype()) / scores.size(axis);
  if (is_floating(target.dtype())) {  // each class's probability
    target = cx.cast(target, scores.dtype());
    if (smoothing > 0) target = target * (1 - smoothing) + even_share;
    return reduce_losses(cx, -sum_over(cx, weighted_classes(cx, log_chances * target, weight), {axis}), reduction);
  }
  const Value loss = nll(cx, log_chances, target, weight, reduction, ignore_index);
  if (smoothing == 0) return loss;
  const Value all_classes = -sum_over(cx, weighted_classes(cx, log_chances, weight), {axis});
  return loss * (1 - smoothing) +
         Targets(cx, scores, target, weight, ignore_index).reduce(cx, all_classes, reduction) * even_share;
}

// Chunking only saves memory while training.
Value linear_cross_entropy(Context& cx, const Args& args, Reduction reduction, const Arg& ignore_index,
                           const Arg& smoothing) {
  const Value scores = cx.call("aten::linear", {args[0], args[1], args[3]});
  return cx.call("aten::cross_entropy_loss",
                 {scores, args[2], args[4], static_cast<int>(reduction), ignore_index, smoothing});
}

Arg reduced_linear_cross_entropy(Context& cx, const AllArguments& arguments) {
  decline_if_used(cx, 1, 4);
  const Args& args = arguments.items;
  const Reduction reduction = args[5].as<std::string_view>() == "mean" ? Reduction::mean : Reduction::sum;
  return padded_results({linear_cross_entropy(cx, args, reduction, args[6], args[7])}, 4);
}

// The margin losses take any rank up to 2.
Value as_rows(Context& cx, Value x) { return weave::reshape(cx, x, {x.rank() == 2 ? x.size(0) : 1, x.size(-1)}); }

Value multi_margin(Context& cx, Value scores, Value target, const Scalar& power, const Scalar& margin, Weight weight,
                   std::int64_t reduction) {
  const Value rows = as_rows(cx, scores);
  const Value classes = weave::reshape(cx, target, {rows.size(0), 1});
  Value gaps = at_least(cx, rows - weave::gather_elements(cx, rows, 1, classes) + margin, 0);
  if (power.as<double>() == 2) gaps = gaps * gaps;
  if (weight) gaps = gaps * pick(cx, weave::reshape(cx, *weight, {rows.size(1)}), 0, classes);
  const Value losses = mean_over(cx, where(equal(weave::iota(cx, rows.size(1)), classes), 0, gaps), {1});
  return reduce_losses(cx, weave::reshape(cx, losses, target.shape()), reduction);
}

// A row of `target` lists classes up to its first negative element. Also gives 1 for each class that is listed.
std::pair<Value, Value> multilabel_margin(Context& cx, Value scores, Value target, std::int64_t reduction) {
  const Value rows = as_rows(cx, scores);
  const Value lists = as_rows(cx, target);
  const SymInt count = rows.size(1);
  const Value places = weave::iota(cx, count);
  const Value listed = places < weave::reduce(cx, "ReduceMin", where(lists < 0, places, count), {1}, true);
  const Value classes = where(listed, lists, 0);
  // These are [batch, place in the list, class].
  const Value in_list = weave::unsqueeze(cx, listed, {2});
  const Value matches = in_list & equal(weave::unsqueeze(cx, classes, {2}), places);
  const Value is_target = weave::reduce(cx, "ReduceMax", cx.cast(matches, rows.dtype()), {1}, true);
  const Value own = weave::unsqueeze(cx, weave::gather_elements(cx, rows, 1, classes), {2});
  const Value gaps = where(in_list & (is_target < 1), at_least(cx, 1 - own + weave::unsqueeze(cx, rows, {1}), 0), 0);
  const Value losses = sum_over(cx, gaps, scores.rank() == 2 ? Ints{1, 2} : Ints{0, 1, 2}) / count;
  return {reduce_losses(cx, losses, reduction), weave::reshape(cx, is_target, target.shape())};
}

}  // namespace

void add_to(Pack& pack) {
  const auto add = [&](const std::string& schema, const Callback& rule) {
    pack.op(schema).computes_in_float32().rule(since(9), rule);
  };
  const std::string start =
      "(Tensor self, Tensor target, Tensor? weight=None, int reduction=1, SymInt ignore_index=-100";
  for (const char* name : {"aten::nll_loss", "aten::nll_loss2d", "aten::nll_loss_nd"}) {
    add(name + start + ") -> Tensor", nll);
  }
  for (const std::string name : {"aten::nll_loss_forward", "aten::nll_loss2d_forward"}) {
    add(name +
            "(Tensor self, Tensor target, Tensor? weight, int reduction, SymInt ignore_index) "
            "-> (Tensor output, Tensor total_weight)",
        nll_with_total);
  }
  add("aten::cross_entropy_loss" + start + ", float label_smoothing=0.) -> Tensor", cross_entropy);

  const std::string layer = "(Tensor input, Tensor linear_weight, Tensor target, Tensor? linear_bias, Tensor? weight, ";
  const std::string chunks = "SymInt batch_chunk_size, str acc_policy, ScalarType acc_dtype";
  add("torch_nn::_linear_cross_entropy_batch_chunked" + layer +
          "str reduction, SymInt ignore_index, float label_smoothing, " + chunks +
          ", bool allow_retain_graph, bool compute_input_grad, bool compute_linear_weight_grad, "
          "bool compute_linear_bias_grad) -> (Tensor, Tensor, Tensor, Tensor)",
      reduced_linear_cross_entropy);
  add("torch_nn::_linear_cross_entropy_batch_chunked_no_reduction" + layer + "SymInt ignore_index, " + chunks +
          ") -> Tensor",
      [](Context& cx, const AllArguments& arguments) {
        return linear_cross_entropy(cx, arguments.items, Reduction::none, arguments.items[5], 0.0);
      });

  add("aten::multi_margin_loss(Tensor self, Tensor target, Scalar p=1, Scalar margin=1, Tensor? weight=None, "
      "int reduction=1) -> Tensor",
      multi_margin);
  add("aten::multilabel_margin_loss(Tensor self, Tensor target, int reduction=1) -> Tensor",
      [](Context& cx, Value scores, Value target, std::int64_t reduction) {
        return multilabel_margin(cx, scores, target, reduction).first;
      });
  add("aten::multilabel_margin_loss_forward(Tensor self, Tensor target, int reduction) "
      "-> (Tensor output, Tensor is_target)",
      multilabel_margin);
}

}  // namespace opweave::opset9::class_loss_rules
