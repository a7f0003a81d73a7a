#include "exporter/host/export_run.hpp"

#include <algorithm>
#include <set>

#include "exporter/config/check.hpp"
#include "exporter/host/conversion.hpp"
#include "exporter/passes/pipeline.hpp"
#include "exporter/report/diagnostics.hpp"
#include "exporter/report/files.hpp"
#include "exporter/report/ports.hpp"
#include "exporter/verify/verify.hpp"
#include "exporter/write/writer.hpp"
#include "ir/legality/schemas.hpp"
#include "ir/onnx/ir_version.hpp"
#include "ir/onnx/weight_bytes.hpp"
#include "support/cancellation.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

namespace fs = std::filesystem;

void describe_model(Lowered& lowered, Report& report) {
  const Model& model = lowered.model;
  report.ir_version = ir_version(model);
  report.inputs = input_ports(model);
  report.outputs = output_ports(model);
  std::map<std::pair<std::string, std::string_view>, std::size_t> counts;
  for_each_node(model.main(), [&](const Node& node) {
    std::string op = qualified_name(node.domain, node.op);
    if (const auto found = lowered.dispatch_of.find(node.origin); found != lowered.dispatch_of.end()) {
      lowered.dispatches[found->second].became.push_back(op);
    }
    ++counts[{std::move(op), node.origin != nullptr ? std::string_view(node.origin->pack) : ""}];
  });
  for (const auto& [key, count] : counts) report.operators.push_back({key.first, std::string(key.second), count});
}

/// For a model that is written, since writing measures some of them.
std::vector<Metric> metrics_of(const Lowered& lowered) {
  std::vector<Metric> metrics;
  for (const auto& [metric, value] : lowered.metrics) {
    metrics.push_back({metric.name, metric.subject, value ? value->reals().front() : metric.value});
    if (metric.name == bytes_before)
      metrics.push_back({cat(bytes_after), "", static_cast<double>(weight_bytes(lowered.model))});
  }
  return metrics;
}

/// A line for each rule and expansion that gave a result. A pack's equal entries are numbered as forms.
std::set<std::string> usage_lines(const Lowered& lowered) {
  std::set<std::string> lines;
  for (const Entry* used : lowered.used) {
    int form = 1;
    for (const Entry& entry : used->plugin->entries) {
      if (&entry == used) break;
      if (entry.kind == used->kind && entry.since == used->since && entry.name == used->name) ++form;
    }
    lines.insert(cat("used the ", describe_rule(*used).kind, ' ', used->name, " of ", used->plugin->name, ", since ",
                     used->since, form > 1 ? cat(", form ", form) : ""));
  }
  return lines;
}

/// The ONNX operators that a target may lack, as the packs can build them from others.
std::string expansions_line(const Registry& registry) {
  std::set<std::string> names;
  for (const Entry* entry : registry.all(OPW_ENTRY_EXPANSION)) names.insert(entry->name);
  return "the packs can expand " + join(std::vector(names.begin(), names.end()), ", ");
}

/// All that an export reads.
std::vector<UsedFile> files_read(const ExporterState& exporter, const fs::path& model) {
  const Config& config = exporter.config;
  std::vector<UsedFile> files{{model, "the input"},
                              {config.file, "the config"},
                              {config.verify_data, "the data of --verify-data"},
                              {config.calibration, "the data of --calibration"},
                              {config.weights, "the weights"}};
  // A profile that has a mistake is not loaded, and so lists no files.
  if (config.profile.find_first_of("./") != std::string::npos) files.push_back({config.profile, "the profile"});
  for (const fs::path& file : exporter.profile.files) files.push_back({file, "the profile"});
  for (const fs::path& library : config.verify_libraries) files.push_back({library, "a library of --verify-library"});
  for (const auto& plugin : exporter.catalog.plugins) files.push_back({plugin->path, "a plugin"});
  return files;
}

/// A model that is written but not committed, with all that the file refers to.
struct Result {
  Program program;
  Conversion conversion;
  std::unique_ptr<PendingFile> file;
};

class ExportRun {
 public:
  ExportRun(const ExporterState& exporter, const Source& model, const Destination& output, const Callbacks& callbacks)
      : exporter_(exporter),
        config_(exporter.config),
        source_(model),
        destination_(output),
        model_(path_of(model)),
        output_(is_for_memory() ? fs::path() : std::get<fs::path>(output)),
        callbacks_(callbacks),
        report_{.model = model_.string(),
                .opset = exporter.opset,
                .problems = exporter.problems,
                .profile = exporter.profile.name} {}

  ExportRun(const ExportRun&) = delete;
  ExportRun& operator=(const ExportRun&) = delete;

  Report explain() && {
    attempt([&] { read(); });
    attempt([&] { lower_program(); });
    return std::move(report_);
  }

  Report run() && {
    attempt([&] { check_options(); });
    attempt([&] { read(); });
    attempt([&] { lower_program(); });
    attempt([&] { write(); });
    if (wants_verification(config_)) attempt([&] { verify_file(); });
    if (config_.keep_failed) report_failures(report_.problems, [&] { keep_failed(); });
    // The reports come first, so that one that cannot be written leaves no new model.
    report();
    if (!report_.ok()) return std::move(report_);
    attempt([&] { deliver(); });
    if (!report_.ok()) report();
    return std::move(report_);
  }

 private:
  /// Runs a step, unless an earlier one has failed.
  void attempt(const std::function<void()>& step) {
    if (!report_.ok()) return;
    report_failures(report_.problems, [&] {
      checkpoint_();
      step();
    });
  }

  void log(const std::string& text, LogLevel level = LogLevel::info) const {
    if (callbacks_.log_with_level) callbacks_.log_with_level(level, text);
  }

  void report() {
    std::vector<UsedFile> others = read_;
    others.push_back({output_, "the model"});
    if (result_.file && result_.file->data() != nullptr)
      others.push_back({result_.file->data()->file, "the model's data"});
    Config config = config_;
    config.output = output_;
    write_reports(config, others, report_);
  }

  /// Before the work, which may take long.
  void check_options() {
    if (!config_.export_params && wants_verification(config_))
      throw ExportError(Diagnostic::bad_config, "a model without its weights cannot be verified; export them too");
    std::ranges::move(idle_options(config_, wants_verification(config_)), std::back_inserter(report_.problems));
    if (!is_for_memory()) resolve_output(output_, read_);
  }

  void read() {
    if (!config_.lowest_opset) make_target(exporter_, exporter_.opset);  // a missing pack is told before a bad model
    input_ = open_source(source_);
    result_.program = prepare(exporter_, input_, report_.problems, callbacks_);
    log(cat("read ", report_.model, ": ", counted(result_.program.blocks.front().nodes.size(), "node")));
  }

  /// With none that works, the attempt at the usual opset says why.
  Conversion convert_at_lowest() const {
    for (const int opset : possible_opsets(exporter_)) {
      try {
        if (Conversion conversion = convert(exporter_, result_.program, opset, callbacks_); conversion.ok())
          return conversion;
      } catch (const ExportError& stop) {
        if (stop.id() != Diagnostic::profile_violation && stop.id() != Diagnostic::rewrite_failed) throw;
      }
      log(cat("it does not convert at opset ", opset));
    }
    return convert(exporter_, result_.program, exporter_.opset, callbacks_);
  }

  void lower_program() {
    Conversion& conversion = result_.conversion;
    conversion =
        config_.lowest_opset ? convert_at_lowest() : convert(exporter_, result_.program, exporter_.opset, callbacks_);
    Lowered& lowered = *conversion.lowered;
    report_.opset = conversion.target->opset();
    log(cat("lowered to opset ", report_.opset, " for the profile '", exporter_.profile.name, "'"));
    if (callbacks_.log_with_level) {
      log(expansions_line(*exporter_.registry), LogLevel::debug);
      for (const std::string& line : usage_lines(lowered)) log(line, LogLevel::debug);
    }
    if (conversion.ok()) {
      describe_model(lowered, report_);
      report_.conditions = lowered.conditions;
      warn_of_unused_rules(exporter_, result_.program, lowered);
    } else {
      advise(exporter_, result_.program, conversion);
    }
    std::ranges::move(lowered.problems, std::back_inserter(report_.problems));
    report_.dispatches = std::move(lowered.dispatches);
  }

  [[nodiscard]] WriteOptions write_options() const {
    const auto progress = [this](std::uint64_t done, std::uint64_t total) {
      checkpoint_();
      if (callbacks_.progress) callbacks_.progress(done, total);
    };
    return {.external_data = config_.external_data,
            .others = read_,
            .progress = progress,
            .data_suffix = config_.external_data_suffix};
  }

  [[nodiscard]] bool is_for_memory() const { return !std::holds_alternative<fs::path>(destination_); }

  /// A model that goes to memory needs a file only to be verified, and that one is never committed.
  [[nodiscard]] std::unique_ptr<PendingFile> write_model(const Conversion& conversion) const {
    const fs::path path = is_for_memory() ? fs::temp_directory_path() / "opweave.onnx" : output_;
    return write_file(conversion.lowered->model, path, write_options());
  }

  void deliver() {
    if (is_for_memory()) {
      *std::get<std::vector<std::byte>*>(destination_) = std::move(bytes_);
    } else {
      result_.file->commit();
    }
  }

  void write() {
    if (is_for_memory()) bytes_ = write_bytes(result_.conversion.lowered->model, write_options());
    if (!is_for_memory() || wants_verification(config_)) result_.file = write_model(result_.conversion);
    report_.bytes = is_for_memory() ? bytes_.size() : result_.file->bytes();
    if (const DataPath* data = is_for_memory() ? nullptr : result_.file->data();
        data != nullptr && !data->why_renamed.empty()) {
      report_.problems.push_back({.id = Diagnostic::write_failed,
                                  .severity = Severity::warning,
                                  .message = cat(data->why_renamed, ", so the new weights go to ", data->location)});
    }
    report_.metrics = metrics_of(*result_.conversion.lowered);
    log(cat("wrote the model, with IR version ", report_.ir_version));
  }

  std::shared_ptr<Result> reexport(const std::vector<std::string>& expose, bool expanded) const {
    log(expose.empty() ? "exporting again, with the vendor's operators expanded"
                       : cat("exporting again, with ", counted(expose.size(), "inner value"), " as outputs"));
    auto again = std::make_shared<Result>();
    std::vector<Problem> told_already;
    again->program = prepare(exporter_, input_, told_already, {}, expose);
    again->conversion = convert(exporter_, again->program, report_.opset, {}, expanded);
    if (!again->conversion.ok())
      throw ExportError(Diagnostic::verification_failed, "with them as outputs the model does not convert");
    again->file = write_model(again->conversion);
    return again;
  }

  /// Those that the runtime has no kernel for, and that an expansion can stand in for.
  [[nodiscard]] std::vector<std::string> operators_to_expand() const {
    std::set<std::string> names;
    const Registry& registry = exporter_.registry.value();
    for_each_node(result_.conversion.lowered->model.main(), [&](const Node& node) {
      if (is_vendor_operator(node, registry)) names.insert(cat(node.domain, "::", node.op));
    });
    // A vendor's own verifier has its kernels.
    const auto verifiers = registry.all(OPW_ENTRY_VERIFIER);
    if (!config_.verify_libraries.empty() || verifiers.empty() || !verifiers.front()->plugin->built_in) names.clear();
    return {names.begin(), names.end()};
  }

  void verify_file() {
    const auto verifiers = exporter_.registry.value().all(OPW_ENTRY_VERIFIER);
    const std::vector<std::string> expanded = operators_to_expand();
    const std::shared_ptr<Result> with_expansions = expanded.empty() ? nullptr : reexport({}, true);
    const Result& subject = with_expansions ? *with_expansions : result_;
    if (with_expansions) {
      report_.problems.push_back(
          {.id = Diagnostic::not_compared,
           .severity = Severity::note,
           .message = cat("verified through their expansions, and not with their kernels: ", join(expanded, ", ")),
           .next_steps = {"to run the kernels, name their library with --verify-library"}});
    }
    const auto with_outputs = [&](const std::vector<std::string>& expose) {
      const std::shared_ptr<Result> again = reexport(expose, with_expansions != nullptr);
      return std::shared_ptr<PendingFile>(again, again->file.get());
    };
    verify(config_, verifiers.empty() ? nullptr : verifiers.front(), subject.program, *subject.file, with_outputs,
           report_, &subject.conversion.lowered->model, checkpoint_);
    log("ran the model");
  }

  /// Writes a model that has failed verification once more, beside the output.
  void keep_failed() {
    const auto failure = std::ranges::find_if(report_.problems, [](const Problem& problem) {
      return problem.id == Diagnostic::verification_failed && problem.severity == Severity::error;
    });
    if (failure == report_.problems.end()) return;
    if (is_for_memory() || resolve_output(output_, {}).stream) {
      throw ExportError(Diagnostic::write_failed, "--keep-failed needs an output that is a regular file");
    }
    result_.file.reset();
    const fs::path path = fs::path(output_).replace_extension(cat(".failed", output_.extension().string()));
    WriteOptions options = write_options();
    options.others.push_back({output_, "the output"});
    write_file(result_.conversion.lowered->model, path, options)->commit();
    failure->next_steps.push_back(cat("the model that failed is kept as ", path.string()));
  }

  const ExporterState& exporter_;
  const Config& config_;
  const Source& source_;
  const Destination& destination_;
  /// Both are empty for memory.
  fs::path model_;
  fs::path output_;
  std::vector<UsedFile> read_ = files_read(exporter_, model_);
  const Callbacks& callbacks_;
  CancellationScope cancellation_{callbacks_.cancelled};
  std::function<void()> checkpoint_ = check_cancellation;
  Report report_;
  ProgramSource input_;
  std::vector<std::byte> bytes_;
  Result result_;
};

}  // namespace

Report run_export(const ExporterState& exporter, const Source& model, const Destination& output,
                  const Callbacks& callbacks) {
  Report report = ExportRun(exporter, model, output, callbacks).run();
  for (const Problem& problem : report.problems) {
    if (!callbacks.log_with_level || problem.severity == Severity::note) continue;
    callbacks.log_with_level(problem.severity == Severity::error ? LogLevel::error : LogLevel::warning,
                             printable(headline(problem)));
  }
  return report;
}

Report explain(const ExporterState& exporter, const Source& model, const Callbacks& callbacks) {
  ExporterState detailed = exporter;
  detailed.config.detailed_report = true;
  return ExportRun(detailed, model, fs::path(), callbacks).explain();
}

}  // namespace opweave::impl
