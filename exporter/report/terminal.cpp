#include "exporter/report/terminal.hpp"

#include <algorithm>

#include "exporter/report/diagnostics.hpp"
#include "exporter/report/metrics.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::size_t reasons_shown = 3;
constexpr std::size_t places_shown = 4;

// Select Graphic Rendition codes.
constexpr std::string_view bold = "1";
constexpr std::string_view red = "1;31";
constexpr std::string_view green = "1;32";
constexpr std::string_view yellow = "1;33";
constexpr std::string_view blue = "1;34";
constexpr std::string_view cyan = "1;36";

std::string_view colour_of(Severity severity) {
  if (severity == Severity::note) return cyan;
  return severity == Severity::warning ? yellow : red;
}

bool same_reason(const Problem& a, const Problem& b) {
  return a.message == b.message &&
         std::ranges::equal(a.rules_tried, b.rules_tried, {}, &Attempt::detail, &Attempt::detail);
}

class Printer {
 public:
  explicit Printer(TextStyle style) : style_(style) {}
  [[nodiscard]] std::string text() const { return out_; }

  void problems(const std::vector<Problem>& problems) {
    for (const ProblemGroup& group : grouped(problems)) {
      if (group.front()->op.empty()) {
        print_each(group);
      } else {
        print(group);
      }
    }
  }

  void comparison(const Comparison& comparison) {
    if (!comparison.compared) {
      out_ += paint(cyan, "ran    ");
    } else {
      out_ += comparison.matches ? paint(green, "matches") : paint(red, "differs");
    }
    out_ += cat("  ", printable(comparison.name), ": ", printable(comparison.type));
    if (comparison.compared) out_ += ", " + printable(outcome(comparison));
    out_ += '\n';
  }

  void metrics(const Report& report) {
    if (const std::string sizes = weight_sizes_text(report); !sizes.empty())
      out_ += cat(paint(cyan, "weights:"), ' ', sizes, '\n');
    for (const MetricGroup& group : metric_groups(report))
      out_ += cat(paint(cyan, printable(group.name) + ':'), ' ', printable(summary_text(group)), '\n');
  }

  /// Those that no problem has told.
  void conditions(const Report& report) {
    for (const std::string& condition : report.conditions) {
      const auto tells = [&](const Problem& problem) { return problem.message.find(condition) != std::string::npos; };
      if (std::ranges::none_of(report.problems, tells)) {
        out_ += cat(paint(cyan, "valid only where"), ' ', printable(condition), '\n');
      }
    }
  }

 private:
  [[nodiscard]] std::string paint(std::string_view colour, std::string_view text) const {
    return style_.colour ? cat("\x1b[", colour, 'm', text, "\x1b[0m") : std::string(text);
  }

  void field(std::string_view label, std::string_view text) {
    if (!text.empty()) out_ += cat("  ", paint(blue, label), ' ', printable(text), '\n');
  }

  void print_each(const ProblemGroup& group) {
    const std::size_t listed = style_.exhaustive ? group.size() : std::min(group.size(), reasons_shown);
    for (std::size_t i = 0; i < listed; ++i) print({group[i]});
    if (listed < group.size()) field("and", cat(group.size() - listed, " more of this kind"));
  }

  void print(const ProblemGroup& group) {
    const Problem& first = *group.front();
    if (needs_gap_) out_ += '\n';
    heading(first, group.size());
    const std::size_t heading_end = out_.size();

    ProblemGroup shown;
    ProblemGroup others;
    for (const Problem* problem : group) {
      const bool known = std::ranges::any_of(shown, [&](const Problem* seen) { return same_reason(*seen, *problem); });
      (!known && (style_.exhaustive || shown.size() < reasons_shown) ? shown : others).push_back(problem);
    }
    for (const Problem* problem : shown) details(*problem, problem->message != first.message);
    places(others);
    next_steps(shown);
    needs_gap_ = out_.size() > heading_end;
  }

  void heading(const Problem& problem, std::size_t count) {
    std::string message = headline(problem);
    if (count > 1) message += cat(" (", counted(count, "node"), ')');
    const std::string label = cat(name_of(problem.severity), '[', code_of(problem.id), ' ', name_of(problem.id), "]:");
    out_ += cat(paint(colour_of(problem.severity), label), ' ', paint(bold, printable(message)), '\n');
  }

  void details(const Problem& problem, bool with_message) {
    field("-->", describe(problem.location));
    field(" | ", problem.location.code);
    if (with_message) field("problem:", problem.message);
    field("arguments:", problem.arguments);
    for (const Attempt& attempt : problem.rules_tried) field("tried:", attempt_text(attempt));
  }

  void places(const ProblemGroup& others) {
    const std::size_t listed = style_.exhaustive ? others.size() : std::min(others.size(), places_shown);
    for (std::size_t i = 0; i < listed; ++i) field("also at:", describe(others[i]->location));
    if (listed < others.size()) field("also at:", counted(others.size() - listed, "more place"));
  }

  /// A step may span lines, such as a config rule to paste.
  void next_steps(const ProblemGroup& shown) {
    std::vector<std::string_view> said;
    for (const Problem* problem : shown) {
      for (const std::string& step : problem->next_steps) {
        if (std::ranges::find(said, step) != said.end()) continue;
        said.emplace_back(step);
        std::string label = paint(green, "help:");
        for (const std::string_view line : split(step, "\n")) {
          out_ += cat("  ", label, ' ', printable(line), '\n');
          label = "     ";
        }
      }
    }
  }

  TextStyle style_;
  std::string out_;
  bool needs_gap_ = false;
};

}  // namespace

std::string rule_text(const RuleInfo& rule) {
  return printable(cat(rule.kind == "rule" ? "" : cat(rule.kind, " for "), rule.op, " (", rule.pack,
                       rule.since > 0 ? cat(", since ", rule.since) : "", rule.built_in ? ", built in)" : ", custom)"));
}

std::string attempt_text(const Attempt& attempt) {
  return cat(rule_text(attempt.rule), " [", name_of(attempt.why), attempt.detail.empty() ? "]" : "] ",
             printable(attempt.detail));
}

std::string problems_text(const std::vector<Problem>& problems, TextStyle style) {
  Printer printer(style);
  printer.problems(problems);
  return printer.text();
}

std::string report_text(const Report& report, TextStyle style) {
  Printer printer(style);
  printer.metrics(report);
  for (const Comparison& comparison : report.comparisons) printer.comparison(comparison);
  printer.problems(report.problems);
  printer.conditions(report);
  return printer.text();
}

}  // namespace opweave::impl
