// A report as one page, with no script and no other file.
#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <opweave/opweave.hpp>
#include <opweave/render.hpp>
#include <set>

#include "exporter/report/diagnostics.hpp"
#include "exporter/report/files.hpp"
#include "exporter/report/metrics.hpp"
#include "support/escape.hpp"
#include "support/text.hpp"

namespace opweave::impl {
namespace {

constexpr std::string_view style = R"css(
:root { color-scheme: light dark; --soft: #8881; --line: #8884; --dim: #6b7280;
  --error: #d1242f; --warning: #b7791f; --note: #2678d9; --good: #1a8a45 }
@media (prefers-color-scheme: dark) { :root { --dim: #a1a8b3; --error: #f76b6b; --good: #4ac26b } }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { margin-bottom: 0; font-size: 1.7rem } h2 { margin-top: 2rem; border-bottom: 1px solid var(--line); font-size: 1.2rem }
code, pre { font: 13px/1.5 ui-monospace, monospace } pre { white-space: pre-wrap; margin: .3rem 0 0 }
table { border-collapse: collapse } th { text-align: left; color: var(--dim); font-weight: 500 }
td, th { padding: .15rem 1.2rem .15rem 0; vertical-align: baseline }
.dim { color: var(--dim) } .error { color: var(--error) } .warning { color: var(--warning) } .note { color: var(--note) }
.good { color: var(--good) } .verdict { font-size: 1.3rem; font-weight: 600; margin: .2rem 0 .6rem }
.failures { padding-left: 1.2rem; margin: 0 } .failures ::marker { color: var(--error) }
dl { display: flex; flex-wrap: wrap; gap: .3rem 2.2rem } dt { color: var(--dim); font-size: 13px } dd { margin: 0 }
.problem { border-left: 4px solid; background: var(--soft); padding: .5rem .8rem; margin: .8rem 0 }
.problem pre { color: CanvasText; max-height: 22rem; overflow: auto } .problem.warning pre { max-height: 8rem }
.results td:nth-child(3), .results th { white-space: nowrap }
.chart { width: 100% } .chart td:not(:last-child) { width: 1%; white-space: nowrap } .chart td:nth-child(2) { text-align: right }
.chart i, .key i { display: inline-block; height: .8rem; min-width: 2px } .key i { width: .8rem; margin-right: .35rem }
.key { margin-right: 1.2rem } h3 { font-size: 1rem; margin-bottom: .3rem }
.metric td:first-child { width: 50% !important; white-space: normal !important } .metric td:nth-child(2) { min-width: 4.5rem }
.c0 { background: #4477aa } .c1 { background: #ee7733 } .c2 { background: #228833 } .c3 { background: #aa3377 }
.c4 { background: #66ccee } .c5 { background: #ccbb44 } .c6 { background: #ee6677 } .c7 { background: #999 }
summary { cursor: pointer } summary:hover, .node:hover { background: var(--soft) }
details > :not(summary) { margin-left: .35rem; padding-left: 1rem; border-left: 1px solid var(--line) }
)css";

constexpr std::size_t colours = 8;
constexpr std::size_t failures_on_top = 5;
constexpr std::size_t deepest_module = 40;

/// `inner` is markup; whatever comes from the report passes through html_text first.
std::string tag(std::string_view name, std::string_view inner, std::string_view css_class = {}) {
  return cat('<', name, css_class.empty() ? "" : cat(" class=\"", css_class, '"'), '>', inner, "</", name, '>');
}
std::string code(std::string_view text) { return tag("code", html_text(text)); }
std::string dim(std::string_view text) { return tag("span", html_text(text), "dim"); }

std::string row(std::string_view cell_tag, const std::vector<std::string>& cells) {
  std::string out;
  for (const std::string& cell : cells) out += tag(cell_tag, cell);
  return tag("tr", out) + '\n';
}

std::string section(std::string_view title, const std::string& body) {
  return cat("<section id=\"", title, "\">", tag("h2", title), '\n', body, "</section>\n");
}

std::string verdict(const Report& report) {
  const bool failed = std::ranges::any_of(report.problems, [](const Problem& problem) {
    return problem.id == Diagnostic::verification_failed && problem.severity == Severity::error;
  });
  if (!report.ok()) return failed ? "Not exported: verification failed" : "Not exported";
  if (report.comparisons.empty()) return "Exported, not verified";
  if (std::ranges::none_of(report.comparisons, &Comparison::compared)) return "Exported and run, values not compared";
  return std::ranges::all_of(report.comparisons, &Comparison::matches) ? "Exported and verified"
                                                                       : "Exported, verified in part";
}

/// What a reader needs first: the verdict, what failed, the target and the size.
std::string summary(const Report& report, const std::string& name) {
  std::vector<std::string> failures;
  for (const ProblemGroup& group : grouped(report.problems)) {
    if (group.front()->severity == Severity::error) failures.push_back(tag("li", html_text(headline(*group.front()))));
  }
  if (failures.size() > failures_on_top) {
    failures[failures_on_top] = tag("li", cat("and ", failures.size() - failures_on_top, " more"));
    failures.resize(failures_on_top + 1);
  }
  std::string facts;
  const auto fact = [&](std::string_view label, bool known, const std::string& value) {
    if (known) facts += tag("div", tag("dt", label) + tag("dd", html_text(value)));
  };
  const auto warnings = std::ranges::count(report.problems, Severity::warning, &Problem::severity);
  fact("Profile", !report.profile.empty(), report.profile);
  fact("Size", report.bytes > 0, size_text(report.bytes));
  fact("Weights", !weight_sizes_text(report).empty(), weight_sizes_text(report));
  fact("Opset", report.opset > 0, cat(report.opset));
  fact("IR version", report.ir_version > 0, cat(report.ir_version));
  fact("Warnings", warnings > 0, cat(warnings));
  fact("opweave", true, std::string(version()));
  return cat(tag("h1", name), tag("p", verdict(report), report.ok() ? "verdict good" : "verdict error"), '\n',
             failures.empty() ? "" : tag("ul", join(failures, "\n"), "failures"), tag("dl", facts), '\n');
}

std::string conditions(const Report& report) {
  std::string items;
  for (const std::string& condition : report.conditions) items += tag("li", code(condition));
  return items.empty() ? "" : section("Conditions", tag("p", "The model is valid only where:") + tag("ul", items));
}

/// Each group as the terminal shows it with -v.
std::string problems(const Report& report) {
  std::vector<ProblemGroup> groups = grouped(report.problems);
  std::ranges::stable_sort(groups, std::greater(), [](const ProblemGroup& group) { return group.front()->severity; });
  std::string out = groups.empty() ? tag("p", "None.", "dim") : "";
  for (const ProblemGroup& group : groups) {
    std::vector<Problem> members;
    for (const Problem* problem : group) members.push_back(*problem);
    const std::string text = to_text(members, {.exhaustive = true});
    std::vector<std::string> lines;
    for (const std::string_view line : split(text, "\n")) lines.push_back(html_text(line));
    const std::string title = tag("b", lines.front());
    lines.erase(lines.begin());
    out += tag("div", title + tag("pre", join(lines, "\n")), cat("problem ", name_of(group.front()->severity))) + '\n';
  }
  return section("Problems", out);
}

std::string interface(const Report& report) {
  std::string rows;
  for (const Port& port : report.inputs) rows += row("td", {dim("input"), code(port.name), code(type_text(port))});
  for (const Port& port : report.outputs) rows += row("td", {dim("output"), code(port.name), code(type_text(port))});
  return rows.empty() ? "" : section("Interface", tag("table", rows));
}

std::string verification(const Report& report) {
  if (report.comparisons.empty()) return "";
  std::string rows = row("th", {"Value", "Type", "Result", ""});
  std::vector<Comparison> comparisons = report.comparisons;
  std::ranges::stable_partition(comparisons, [](const Comparison& one) { return one.compared && !one.matches; });
  for (const Comparison& comparison : comparisons) {
    const std::string result = comparison.matches ? tag("b", "matches", "good") : tag("b", "differs", "error");
    rows += row("td", {code(comparison.name), code(comparison.type), comparison.compared ? result : dim("not compared"),
                       html_text(outcome(comparison))});
  }
  return section("Verification", tag("table", rows, "results"));
}

using Counts = std::map<std::string, std::size_t>;

std::vector<std::pair<std::string, std::size_t>> largest_first(const Counts& counts) {
  std::vector<std::pair<std::string, std::size_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  return sorted;
}

/// A bar for each ONNX operator, in the colours of the packs whose rules emitted it.
std::string chart(const Report& report) {
  Counts by_op;
  Counts by_pack;
  for (const OperatorCount& entry : report.operators) {
    by_op[entry.op] += entry.count;
    by_pack[entry.pack] += entry.count;
  }
  if (by_op.empty()) return "";
  std::string legend;
  std::map<std::string, std::string> colour;
  for (const auto& [pack, count] : largest_first(by_pack)) {
    const std::size_t index = std::min(colour.size(), colours - 1);
    colour[pack] = cat('c', index);
    legend += tag(
        "span", cat(tag("i", "", colour[pack]), pack.empty() ? "core" : html_text(pack), ' ', dim(cat(count))), "key");
  }
  const auto ops = largest_first(by_op);
  const double percent_a_node = 98.0 / static_cast<double>(std::max<std::size_t>(ops.front().second, 1));
  std::string rows;
  for (const auto& [op, total] : ops) {
    std::string bar;
    for (const OperatorCount& entry : report.operators) {
      if (entry.op != op) continue;
      bar += cat("<i class=\"", colour[entry.pack], "\" title=\"", html_text(entry.pack), ": ", entry.count,
                 "\" style=\"width:", rounded_text(static_cast<double>(entry.count) * percent_a_node, 3), "%\"></i>");
    }
    rows += row("td", {code(op), cat(total), bar});
  }
  return section("Operators", tag("p", legend) + tag("table", rows, "chart"));
}

/// A bar chart for each metric, the highest first. A long one shows the rest on a click.
std::string metrics(const Report& report) {
  constexpr std::size_t on_top = 10;
  std::string out;
  for (MetricGroup& group : metric_groups(report)) {
    std::ranges::stable_sort(group.metrics, std::greater(), &Metric::value);
    const double highest = group.metrics.front().value;
    std::array<std::string, 2> rows;
    for (std::size_t i = 0; i < group.metrics.size(); ++i) {
      const Metric& metric = group.metrics[i];
      const double percent = metric.value > 0 && std::isfinite(highest) ? 98 * metric.value / highest : 0;
      rows.at(i < on_top ? 0 : 1) +=
          row("td", {code(metric.subject), rounded_text(metric.value, 4),
                     cat("<i class=\"c0\" style=\"width:", rounded_text(percent, 3), "%\"></i>")});
    }
    out += tag("h3", html_text(group.name)) + tag("table", rows[0], "chart metric");
    if (!rows[1].empty())
      out += tag("details",
                 tag("summary", cat(group.metrics.size() - on_top, " more")) + tag("table", rows[1], "chart metric"));
  }
  return out.empty() ? "" : section("Metrics", out);
}

std::string counts_text(const Counts& counts, std::size_t most) {
  std::vector<std::string> parts;
  for (const auto& [op, count] : largest_first(counts)) {
    parts.push_back(count > 1 ? cat(count, ' ', op) : op);
    if (parts.size() == most && counts.size() > most)
      return cat(join(parts, ", "), " and ", counts.size() - most, " more");
  }
  return join(parts, ", ");
}

/// The modules, each with its parts in the order in which they first run.
class ModuleTree {
 public:
  void add(const Location& location, const std::string& line, const std::vector<std::string>& became, bool failed) {
    std::vector<std::string_view> path = split(location.module_path, ".");
    path.resize(std::min(path.size(), deepest_module));
    std::size_t index = 0;
    for (const std::string_view name : path) {
      index = child(index, std::string(name));
      for (const std::string& op : became) ++modules_[index].became[op];
      modules_[index].failed |= failed;
    }
    modules_[index].parts.push_back({.line = line});
  }

  [[nodiscard]] std::string markup(std::size_t index = 0) const {
    std::string out;
    for (const Part& part : modules_[index].parts) {
      if (part.module == 0) {
        out += tag("div", part.line, "node") + '\n';
        continue;
      }
      const Module& module = modules_[part.module];
      const bool open = module.failed || modules_[index].parts.size() == 1;
      const std::string title =
          cat(tag("b", html_text(module.name), module.failed ? "error" : ""), ' ', dim(counts_text(module.became, 5)));
      out += cat(open ? "<details open>" : "<details>", tag("summary", title), markup(part.module), "</details>\n");
    }
    return out;
  }

 private:
  struct Part {
    std::size_t module = 0;
    std::string line;  ///< of a node, which has no module
  };
  struct Module {
    std::string name;
    std::vector<Part> parts;
    Counts became;
    bool failed = false;
  };

  std::size_t child(std::size_t parent, const std::string& name) {
    const auto [entry, added] = children_.try_emplace({parent, name}, modules_.size());
    if (added) {
      modules_[parent].parts.push_back({.module = entry->second});
      modules_.push_back({.name = name});
    }
    return entry->second;
  }

  std::vector<Module> modules_{1};
  std::map<std::pair<std::size_t, std::string>, std::size_t> children_;
};

std::string node_line(const std::string& op, const std::string& arguments, const Location& location,
                      const std::string& outcome) {
  return cat("<code title=\"", html_text(arguments), "&#10;", html_text(describe(location)), "\">", html_text(op),
             "</code> &rarr; ", outcome);
}

std::string modules(const Report& report) {
  ModuleTree tree;
  std::set<std::string_view> refused;
  for (const Problem& problem : report.problems) {
    if (problem.severity == Severity::error && !problem.op.empty()) refused.insert(problem.location.node);
  }
  for (const Dispatch& dispatch : report.dispatches) {
    if (refused.contains(dispatch.location.node)) continue;
    Counts counts;
    for (const std::string& op : dispatch.became) ++counts[op];
    const std::string nothing = report.ir_version > 0 ? "no node" : "lowered";
    const std::string became = cat(counts.empty() ? dim(nothing) : html_text(counts_text(counts, counts.size())), ' ',
                                   dim(cat('(', dispatch.rule.pack, ')')));
    tree.add(dispatch.location, node_line(dispatch.op, dispatch.arguments, dispatch.location, became), dispatch.became,
             false);
  }
  for (const Problem& problem : report.problems) {
    if (problem.severity != Severity::error || problem.op.empty()) continue;
    const std::string refusal = tag("b", name_of(problem.id), "error");
    tree.add(problem.location, node_line(problem.op, problem.arguments, problem.location, refusal), {}, true);
  }
  const std::string markup = tree.markup();
  return markup.empty() ? "" : section("Modules", markup);
}

}  // namespace

std::string to_html(const Report& report) {
  const std::string name = html_text(std::filesystem::path(report.model).filename().string());
  return cat(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
      tag("title", name + ": opweave report"), tag("style", style), "</head><body>\n", summary(report, name),
      problems(report), conditions(report), verification(report), metrics(report), interface(report), chart(report),
      modules(report), "</body></html>\n");
}

}  // namespace opweave::impl
