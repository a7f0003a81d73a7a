#include "exporter/verify/verify.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "exporter/report/diagnostics.hpp"
#include "exporter/verify/compare.hpp"
#include "exporter/verify/input_maker.hpp"
#include "exporter/verify/layers.hpp"
#include "exporter/verify/trial.hpp"
#include "support/errors.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

using Result = Trial::Result;

bool has_nan(const Expected& expected) {
  return std::ranges::any_of(expected.flat.value_or(Tensors{}), [](const TensorPtr& tensor) {
    return is_floating(tensor->dtype()) && std::ranges::any_of(tensor->reals(), [](double x) { return std::isnan(x); });
  });
}

/// A run on inputs that verification chose.
struct Run {
  DataSet data;
  /// None if PyTorch rejects the inputs.
  std::optional<Trial> trial;
  std::string rejection;

  [[nodiscard]] bool is(Result result) const { return trial && trial->result == result; }
  /// Without PyTorch's word that the inputs are valid, a model may be right not to run.
  [[nodiscard]] bool shows_a_fault() const {
    return is(Result::differs) || (is(Result::did_not_run) && (data.expected.has_outputs() || trial->only_optimized));
  }
};

/// What became of the other sizes.
struct Survey {
  std::vector<Comparison> comparisons;
  std::vector<Probe> passed;
  std::vector<Probe> rejected;
  std::vector<Probe> outside_conditions;
  std::vector<Probe> stopped;
  std::vector<Run> stopped_runs;
};

class Verification {
 public:
  Verification(const Subject& subject, const Entry& verifier, const std::filesystem::path& model,
               const Reexport& reexport, Report& report)
      : subject_(subject),
        verifier_(verifier),
        reexport_(reexport),
        report_(report),
        dimensions_(subject),
        reference_(subject, report.model),
        layers_(subject, report),
        trials_(subject, dimensions_, reference_, verifier, model) {}

  void run() {
    const Config& config = subject_.config;
    Tensors examples;
    if (!config.verify_data.empty()) {
      const std::vector<DataSet> data_sets = data_sets_in(config.verify_data, subject_, report_);
      for (const DataSet& data : data_sets) record(data, trials_.run(data));
      for (const Value* input : subject_.required_inputs())
        examples.push_back(data_sets.front().inputs.at(input->name));
    }
    if (config.verify && report_.ok()) explore(examples);
    if (report_.ok()) tell_what_was_not_compared();
  }

 private:
  void tell(Severity severity, std::string message, std::vector<std::string> next_steps = {}) {
    report_.problems.push_back({.id = Diagnostic::not_compared,
                                .severity = severity,
                                .message = std::move(message),
                                .next_steps = std::move(next_steps)});
  }

  void tell_what_was_not_compared() {
    const std::string& obstacle = reference_.obstacle();
    if (std::ranges::none_of(report_.comparisons, &Comparison::compared)) {
      const bool expected_more = !subject_.config.verify_data.empty() || !obstacle.empty();
      tell(expected_more ? Severity::warning : Severity::note,
           cat("the model loads and runs, but its values were not compared with PyTorch's",
               obstacle.empty() ? "" : ": ", obstacle),
           {"to compare them, give inputs and outputs with --verify-data DATA.npz",
            "the Python package compares them by itself, where PyTorch is installed"});
      if (reference_.available() || !obstacle.empty()) report_.problems.back().next_steps.pop_back();
      return;
    }
    for (const Comparison& comparison : report_.comparisons) {
      if (!comparison.compared && !comparison.detail.empty())
        tell(Severity::warning, cat("'", comparison.name, "' was not compared: ", comparison.detail));
    }
  }

  void add(const std::string& label, std::vector<Comparison> comparisons) {
    for (Comparison& comparison : comparisons) comparison.name.insert(0, label);
    std::ranges::move(comparisons, std::back_inserter(report_.comparisons));
  }

  void record(const DataSet& data, const Trial& trial) {
    add(data.label, trial.comparisons);
    const auto run_inner = [&](const std::vector<std::string>& names) {
      const std::shared_ptr<PendingFile> file = reexport_(names);
      return Session(verifier_, subject_.config, file->loadable_path(), trial.only_optimized).run(data.inputs);
    };
    const std::optional<Problem> divergence =
        trial.comparisons.empty() ? std::nullopt : layers_.first_divergence(data, run_inner);
    if (trial.result != Result::passed) {
      Problem& problem = report_.problems.emplace_back(divergence.value_or(Problem{Diagnostic::verification_failed}));
      problem.message = cat(trial.message, divergence ? "; " : "", problem.message);
      if (trial.result == Result::differs) advise(problem, data, trial);
    } else if (divergence) {
      // A hook's tensor may have been overwritten before it was saved, so right outputs count for more.
      Problem& problem = report_.problems.emplace_back(*divergence);
      problem.message = cat(data.label, data.expected.has_outputs() ? "the outputs match, but " : "", problem.message);
      if (data.expected.has_outputs()) problem.severity = Severity::warning;
    }
  }

  void advise(Problem& problem, const DataSet& data, const Trial& trial) const {
    std::vector<std::string>& steps = problem.next_steps;
    if (trial.only_optimized) steps.emplace_back("the runtime changes the result: lower its graph optimization level");
    if (!data.expected.has_outputs()) return;
    if (data.expected.others.empty())
      steps.emplace_back("add modules' outputs to --verify-data, by their paths, to find the first that diverges");
    steps.emplace_back(
        "if the error is small enough for you, allow it with --verify-rtol, --verify-atol or --verify-cosine");
  }

  /// PyTorch is asked for the modules' results only once something differs.
  void record(Run run) {
    if (run.is(Result::differs)) {
      if (const auto again = reference_.run(run.data.inputs, layers_.names()).expected)
        run.data.expected.others = again->others;
    }
    if (run.trial) record(run.data, *run.trial);
  }

  Run run_on(Arrays inputs, std::string label, bool avoid_nan = false) {
    Run run{{std::move(label), std::move(inputs)}};
    Reference::Answer answer = reference_.run(run.data.inputs);
    run.rejection = std::move(answer.error);
    if (answer.expected ? avoid_nan && has_nan(*answer.expected) : reference_.available()) return run;
    run.data.expected = std::move(answer.expected).value_or(Expected{});
    run.trial = trials_.run(run.data);
    return run;
  }

  Run run_at(const InputMaker& maker, const Probe& point, const std::string& label) {
    const std::vector<Filling> fillings = maker.fillings();
    Run best;
    for (const Filling filling : fillings) {
      Run run;
      try {
        run = run_on(maker.at(dimensions_.bind(point), filling), label,
                     filling == Filling::varied && fillings.size() > 1);
      } catch (const Decline& reason) {
        run.rejection = reason.what();
      }
      if (run.is(Result::passed) || run.shows_a_fault()) return run;
      if (!best.trial) best = std::move(run);
    }
    return best;
  }

  [[nodiscard]] std::string label_of(const std::vector<Probe>& points, const Probe& start) const {
    const std::string text = dimensions_.text(points, start);
    return text.empty() ? "" : text + ": ";
  }

  /// The examples or, if the model does not take them as they are, the first sizes that work.
  std::pair<Run, Probe> first_run(const InputMaker& maker) {
    const std::vector<Probe> starts = dimensions_.starts(maker.examples());
    if (std::optional<Arrays> inputs = maker.unchanged())
      return {run_on(std::move(*inputs), report_.comparisons.empty() ? "" : "example: "), starts.front()};
    std::optional<std::pair<Run, Probe>> first;
    for (const Probe& start : starts) {
      Run run = run_at(maker, start, label_of({start}, {}));
      if (run.is(Result::passed) || run.shows_a_fault()) return {std::move(run), start};
      if (run.trial) run.trial->message += "; its inputs were made up, so give valid ones with --verify-data";
      if (!first) first.emplace(std::move(run), start);
    }
    return std::move(first).value_or(std::pair<Run, Probe>());
  }

  void explore(const Tensors& examples) {
    const Tensors live = reference_.examples();
    const InputMaker maker(subject_, examples.empty() ? live : examples);
    const bool is_live = std::ranges::any_of(live, [](const TensorPtr& example) { return example != nullptr; });
    std::pair<Run, Probe> first = first_run(maker);
    auto& [run, start] = first;
    if (is_live && (!run.trial || !reference_.available()))
      throw ExportError(Diagnostic::verification_failed,
                        "PyTorch could not compute the expected values: " + run.rejection);
    if (!run.trial && reference_.available()) {
      reference_.give_up("PyTorch does not run the program: " + run.rejection);
      first = first_run(maker);
    }
    if (!run.trial)
      throw ExportError(Diagnostic::verification_failed,
                        cat("no inputs could be made: ", run.rejection, "; give them with --verify-data"));
    record(std::move(run));
    if (report_.ok() && reference_.available() && maker.unchanged() && maker.has_uniform_example()) {
      Run other = run_at(maker, start, "other values: ");
      if (other.is(Result::passed) || other.shows_a_fault()) record(std::move(other));
    }
    if (report_.ok()) probe(maker, start);
  }

  void probe(const InputMaker& maker, const Probe& start) {
    const Probes probes = dimensions_.around(start);
    Survey survey;
    for (const Probe& point : probes.points) {
      Run run = run_at(maker, point, label_of({point}, start));
      if (run.shows_a_fault()) {
        add(label_of(survey.passed, start), std::move(survey.comparisons));
        record(std::move(run));
        return;
      }
      add_to(survey, point, std::move(run));
    }
    add(label_of(survey.passed, start), std::move(survey.comparisons));
    check_that_each_varies(survey, start);
    if (report_.ok()) tell_skipped(survey, probes.left_out, start);
  }

  void add_to(Survey& survey, const Probe& point, Run run) const {
    if (!run.trial) {
      survey.rejected.push_back(point);
    } else if (run.is(Result::outside_condition)) {
      survey.outside_conditions.push_back(point);
    } else if (run.is(Result::did_not_run)) {
      survey.stopped.push_back(point);
      survey.stopped_runs.push_back({.trial = std::move(run.trial)});
    } else {
      survey.passed.push_back(point);
      survey.comparisons.resize(report_.outputs.size());
      for (std::size_t i = 0; i < survey.comparisons.size(); ++i) {
        survey.comparisons[i].name = report_.outputs[i].name;
        survey.comparisons[i].type = type_text(report_.outputs[i]);
        merge(survey.comparisons[i], run.trial->comparisons[i]);
      }
    }
  }

  /// Some sizes may be invalid for PyTorch too, but not all but one.
  void check_that_each_varies(const Survey& survey, const Probe& start) {
    for (std::size_t i = 0; i < dimensions_.count() && report_.ok(); ++i) {
      const auto changes_it = [&](const Probe& point) { return point[i] != start[i]; };
      if (std::ranges::any_of(survey.passed, changes_it)) continue;
      const auto stopped = std::ranges::find_if(survey.stopped, changes_it);
      const std::string only = cat(dimensions_.name(i), '=', start[i]);
      const std::string advice = "if that is its only valid size, state the number with --shape";
      if (stopped == survey.stopped.end()) {
        tell(Severity::warning, cat("the model was verified only at ", only, ": no other size could be tried"),
             {advice});
        continue;
      }
      const Run& run = survey.stopped_runs[static_cast<std::size_t>(stopped - survey.stopped.begin())];
      report_.problems.push_back(
          {.id = Diagnostic::verification_failed,
           .message = cat("the model runs only at ", only, "; at ", run.trial.value_or(Trial{}).message),
           .next_steps = {advice}});
    }
  }

  void tell_skipped(const Survey& survey, const std::vector<Probe>& left_out, const Probe& start) {
    std::vector<std::string> parts;
    const auto list = [&](std::vector<Probe> points, std::string_view why) {
      // Where several dimensions changed, none can be blamed.
      std::erase_if(points, [&](const Probe& point) {
        return std::inner_product(point.begin(), point.end(), start.begin(), 0, std::plus(), std::not_equal_to()) > 1;
      });
      if (!points.empty()) parts.push_back(cat(dimensions_.text(points, start), " (", why, ')'));
    };
    list(survey.rejected, "PyTorch raises an error");
    list(survey.outside_conditions, "outside the model's conditions");
    list(survey.stopped, "the model does not run, and PyTorch may not either");
    list(left_out, "too much memory or time");
    if (!parts.empty()) tell(Severity::note, "not verified at " + join(parts, "; "));
  }

  const Subject& subject_;
  const Entry& verifier_;
  const Reexport& reexport_;
  Report& report_;
  Dimensions dimensions_;
  Reference reference_;
  Layers layers_;
  Trials trials_;
};

}  // namespace

void verify(const Config& config, const Entry* verifier, const Program& program, PendingFile& file,
            const Reexport& reexport, Report& report, const Model* model, const std::function<void()>& checkpoint) {
  if (verifier == nullptr) {
    throw ExportError(Diagnostic::missing_pack,
                      "verifying needs a verifier plugin, such as 'onnxruntime', and none is found");
  }
  const Subject subject{config, program, *model, checkpoint};
  Verification(subject, *verifier, file.loadable_path(), reexport, report).run();
}

}  // namespace opweave::impl
