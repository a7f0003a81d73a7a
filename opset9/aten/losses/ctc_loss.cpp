// The connectionist temporal classification loss.
#include "loss.hpp"
#include "plugins/common/loops.hpp"

namespace opweave::opset9::ctc_loss_rules {
namespace {

using namespace common;

// [batch, 2 * longest + 1]: each target's labels with blanks around and between them.
// `targets` is either padded to [batch, any length], or one target after another.
Value with_blanks(Context& cx, Value targets, Value lengths, std::int64_t blank) {
  const SymInt longest = cx.to_size(weave::reduce(cx, "ReduceMax", lengths, {0, 1}, false));
  const Value places = weave::iota(cx, max(longest, 0) * 2 + 1);
  const Value starts = targets.rank() == 2 ? iota_column(cx, targets.size(0)) * targets.size(1)
                                           : cx.call("aten::cumsum", {lengths, 0}) - lengths;
  const Value is_label = (places / 2 * 2 < places) & (places / 2 < lengths);
  const Value list = weave::concat(cx, {flatten(cx, cx.cast(targets, i64)), cx.ints(blank)}, 0);
  return pick(cx, list, 0, where(is_label, starts + places / 2, targets.numel()));
}

Value shifted(Context& cx, Value rows, int by, const Scalar& filler) {
  return weave::slice(cx, weave::pad(cx, rows, {0, by}, {0, 0}, "constant", filler), 1, 0, rows.size(1));
}

Value log_sum_exp(Context& cx, Value x, std::int64_t axis) { return cx.call("aten::logsumexp", {x, Ints{axis}}); }

// The forward algorithm: `paths` has the log probability of all alignments that have reached each place.
Value negative_log_likelihoods(Context& cx, Value log_chances, Value targets, Value frames, Value lengths,
                               std::int64_t blank) {
  const Value labels = with_blanks(cx, targets, lengths, blank);
  const Value places = weave::iota(cx, labels.size(1));
  const Value must_pass_blank = equal(labels, shifted(cx, labels, 2, blank));
  const Value start = where(places < 1, cx.tensor(0, log_chances.dtype()), -infinity);
  const Value paths =
      loop_times(cx, log_chances.size(0), weave::expand(cx, start, labels.shape()), [&](Value frame, Value before) {
        const Values ways{before, shifted(cx, before, 1, -infinity),
                          where(must_pass_blank, -infinity, shifted(cx, before, 2, -infinity))};
        const Value emitted = weave::gather_elements(cx, pick(cx, log_chances, 0, frame), 1, labels);
        return where(frame < frames, log_sum_exp(cx, cx.call("aten::stack", {ways}), 0) + emitted, before);
      });
  const Value is_end = (places > lengths * 2 - 2) & (places < lengths * 2 + 1);
  return -log_sum_exp(cx, where(is_end, paths, -infinity), 1);
}

Value ctc_loss(Context& cx, Value log_chances, Value targets, const Arg& input_lengths, const Arg& target_lengths,
               std::int64_t blank, std::int64_t reduction, bool zero_infinity) {
  const bool unbatched = log_chances.rank() == 2;
  if (unbatched) log_chances = weave::unsqueeze(cx, log_chances, {1});
  const auto column = [&](const Arg& list) {
    return weave::reshape(cx, cx.tensor(list, i64), {log_chances.size(1), 1});
  };
  const Value lengths = column(target_lengths);
  Value losses = negative_log_likelihoods(cx, log_chances, targets, column(input_lengths), lengths, blank);
  if (zero_infinity) losses = where(equal(losses, infinity), 0, losses);
  if (reduction_numbered(reduction) == Reduction::mean) {
    losses = losses / at_least(cx, cx.cast(flatten(cx, lengths), losses.dtype()), 1);
  }
  return reduce_losses(cx, unbatched ? weave::squeeze(cx, losses, {0}) : losses, reduction);
}

Arg ctc_kernel(Context& cx, Value log_chances, Value targets, const Arg& input_lengths, const Arg& target_lengths,
               std::int64_t blank, bool /*zero_infinity*/) {
  decline_if_used(cx, 1, 2);
  return padded_results({ctc_loss(cx, log_chances, targets, input_lengths, target_lengths, blank, 0, false)}, 2);
}

}  // namespace

void add_to(Pack& pack) {
  const std::string lists =
      "(Tensor log_probs, Tensor targets, int[] input_lengths, int[] target_lengths, int blank=0, ";
  const std::string tensors =
      "(Tensor log_probs, Tensor targets, Tensor input_lengths, Tensor target_lengths, int blank=0, ";
  for (const std::string& start : {"aten::ctc_loss.IntList" + lists, "aten::ctc_loss.Tensor" + tensors}) {
    pack.op(start + "int reduction=1, bool zero_infinity=False) -> Tensor").rule(since(9), ctc_loss);
  }
  for (const std::string& start : {"aten::_ctc_loss" + lists, "aten::_ctc_loss.Tensor" + tensors}) {
    pack.op(start + "bool zero_infinity=False) -> (Tensor, Tensor)").rule(since(9), ctc_kernel);
  }
}

}  // namespace opweave::opset9::ctc_loss_rules
