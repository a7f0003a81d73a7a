#include "exporter/verify/trial.hpp"

#include <algorithm>

#include "core/plugins/context.hpp"
#include "exporter/report/diagnostics.hpp"
#include "exporter/report/ports.hpp"
#include "exporter/verify/compare.hpp"
#include "exporter/verify/input_maker.hpp"
#include "ir/builder/checks.hpp"
#include "support/errors.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

/// Disturbed runs go on until this many in a row have explained no further difference.
constexpr int fruitless_rounds = 12;
constexpr int most_rounds = 40;

bool differs(const Comparison& comparison) { return comparison.compared && !comparison.matches; }

/// The outputs of one run beside the expected ones.
class Judgement {
 public:
  Judgement(const Subject& subject, const Outputs& computed, Outputs expected, const Bindings& sizes)
      : subject_(subject), computed_(computed), expected_(std::move(expected)), sizes_(sizes) {
    for (std::size_t i = 0; i < computed.size(); ++i) verdicts_.push_back(judge(i));
  }

  /// Elements that differ, of which ties or rounding may be the cause.
  [[nodiscard]] std::size_t differing() const {
    std::size_t count = 0;
    for (const Verdict& verdict : verdicts_) count += verdict.differing;
    return count;
  }

  void widen(const Outputs& plain, const Outputs& disturbed) {
    for (std::size_t i = 0; i < verdicts_.size(); ++i) {
      if (verdicts_[i].differing == 0 || !plain[i] || !disturbed[i]) continue;
      for (std::size_t item = 0; item < std::min(plain[i]->size(), disturbed[i]->size()); ++item)
        spreads_[{i, item}].widen(*(*plain[i])[item], *(*disturbed[i])[item]);
      verdicts_[i] = judge(i);
    }
  }

  [[nodiscard]] std::vector<Comparison> comparisons() const {
    std::vector<Comparison> comparisons;
    comparisons.reserve(verdicts_.size());
    for (const Verdict& verdict : verdicts_) comparisons.push_back(verdict.comparison);
    return comparisons;
  }

 private:
  Verdict judge(std::size_t output) {
    const Type& type = subject_.output_type(output);
    const Tensors got = computed_[output].value_or(Tensors{});
    const std::optional<Tensors>& want = expected_[output];
    const std::string& name = subject_.model.output_names[output];
    Verdict all{{.name = name,
                 .type = type.sequence ? "sequence of " + counted(got.size(), "tensor") : type_text(*got.front()),
                 .compared = want.has_value(),
                 .matches = want.has_value()}};
    Comparison& result = all.comparison;
    if (want && want->size() != got.size()) {
      merge(result, {.compared = true, .detail = "expected " + counted(want->size(), "tensor")});
      return all;
    }
    result.compared = result.matches = want && got.empty();
    for (std::size_t i = 0; want && i < got.size(); ++i) {
      Verdict verdict = compare(*got[i], *(*want)[i], subject_.config, spreads_[{output, i}]);
      if (type.sequence && differs(verdict.comparison)) verdict.comparison.detail.insert(0, cat("item ", i, ": "));
      merge(result, verdict.comparison);
      all.differing += verdict.differing;
    }
    if (!std::ranges::all_of(got, [&](const TensorPtr& tensor) { return fits(*tensor, type, sizes_); }))
      merge(result, {.compared = true, .detail = "declared as " + type_text(port_of(name, type))});
    return all;
  }

  const Subject& subject_;
  const Outputs& computed_;
  Outputs expected_;
  const Bindings& sizes_;
  std::map<std::pair<std::size_t, std::size_t>, Spread> spreads_;
  std::vector<Verdict> verdicts_;
};

}  // namespace

Trials::Trials(const Subject& subject, const Dimensions& dimensions, Reference& reference, const Entry& verifier,
               const std::filesystem::path& model)
    : subject_(subject), dimensions_(dimensions), reference_(reference), verifier_(verifier) {
  sessions_.emplace_back(verifier, subject.config, model, false);
  if (Session::is_offered_by(verifier)) sessions_.emplace_back(verifier, subject.config, model, true);
}

Outputs Trials::outputs_of(const Session& session, const Arrays& inputs) const {
  subject_.checkpoint();
  const Session::Results results = session.run(inputs);
  Outputs outputs;
  for (const std::string& name : subject_.model.output_names) {
    if (!results.contains(name) || (results.at(name).size() != 1 && !subject_.output_type(outputs.size()).sequence))
      throw blame(verifier_, cat("it left out the output '", name, "'"));
    outputs.emplace_back(results.at(name));
  }
  return outputs;
}

std::optional<Outputs> Trials::disturbed_outputs(const Session& session, const Arrays& inputs, const Outputs& computed,
                                                 int round) {
  try {
    if (const std::optional<Expected> expected = reference_.run(inputs, {}, round).expected)
      return expected->beside(computed, subject_);
    if (reference_.available()) return std::nullopt;
    // Without PyTorch, the model's own ties show where its inputs move. Its floats are not judged by that: a form
    // that is unstable would excuse itself.
    bool sorts = false;
    for_each_node(subject_.model.main(), [&](const Node& node) { sorts = sorts || node.is("TopK"); });
    const auto is_float = [](const Value* value) { return is_floating(value->type.dtype); };
    if (std::ranges::all_of(subject_.model.main().outputs, is_float)) return std::nullopt;
    Outputs outputs = outputs_of(session, disturbed(inputs, round, sorts));
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (is_float(subject_.model.main().outputs[i])) outputs[i].reset();
    }
    return outputs;
  } catch (const Decline&) {
    return std::nullopt;
  }
}

Trial Trials::run_in(const Session& session, const DataSet& data) {
  Outputs computed;
  try {
    computed = outputs_of(session, data.inputs);
  } catch (const Decline& reason) {
    const std::string_view why = trim(reason.what());
    return {.result = why.find(check_name) == std::string_view::npos ? Trial::Result::did_not_run
                                                                     : Trial::Result::outside_condition,
            .message = std::string(why)};
  }
  Tensors inputs;
  for (const Value* input : subject_.required_inputs()) inputs.push_back(data.inputs.at(input->name));
  const Bindings sizes = dimensions_.measure(inputs);
  Judgement judgement(subject_, computed, data.expected.beside(computed, subject_), sizes);
  const std::optional<Outputs> plain =
      judgement.differing() > 0 ? disturbed_outputs(session, data.inputs, computed, 0) : std::nullopt;
  for (int round = 1, last = fruitless_rounds; plain && judgement.differing() > 0 && round <= last; ++round) {
    const std::size_t before = judgement.differing();
    if (const auto outputs = disturbed_outputs(session, data.inputs, computed, round))
      judgement.widen(*plain, *outputs);
    if (judgement.differing() < before) last = std::min(round + fruitless_rounds, most_rounds);
  }

  Trial trial{.comparisons = judgement.comparisons()};
  std::vector<std::string> names;
  for (const Comparison& comparison : trial.comparisons) {
    if (differs(comparison)) names.push_back(comparison.name);
  }
  if (!names.empty()) trial.result = Trial::Result::differs;
  trial.message = join(names, "', '");
  return trial;
}

Trial Trials::run(const DataSet& data) {
  Trial trial = run_in(sessions_.front(), data);
  std::string where;
  if (sessions_.size() > 1) {
    Trial optimized = run_in(sessions_.back(), data);
    const auto is_fault = [](const Trial& one) { return one.result > Trial::Result::outside_condition; };
    if (trial.result == Trial::Result::passed && optimized.result == trial.result) {
      for (std::size_t i = 0; i < trial.comparisons.size(); ++i) merge(trial.comparisons[i], optimized.comparisons[i]);
    } else if (trial.result == Trial::Result::passed || (!is_fault(trial) && is_fault(optimized))) {
      trial = std::move(optimized);
      trial.only_optimized = true;
      where = " in a default session (only with the runtime's optimizer on)";
    } else {
      where = optimized.result == Trial::Result::passed ? " with the runtime's optimizer off (only then)"
                                                        : " with the runtime's optimizer off or on";
    }
  }
  trial.message = trial.result == Trial::Result::differs
                      ? cat(data.label, "the model does not give the expected '", trial.message, "'", where)
                      : cat(data.label, "the model did not run", where, ": ", trial.message);
  return trial;
}

}  // namespace opweave::impl
