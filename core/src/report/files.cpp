#include "report/files.hpp"

#include <algorithm>

#include "config/options.hpp"
#include "support/errors.hpp"
#include "write/draft.hpp"

namespace opweave::core {
namespace {

namespace fs = std::filesystem;

/// With its links followed.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : real;
}

void write_report(const fs::path& path, const Config& config, const fs::path& output, const Report& report) {
  const fs::path destination = real_path(path);
  for (const fs::path& other : {fs::path(report.model), output}) {
    if (destination == real_path(other)) cannot_write(path, "a report may not replace the model");
  }
  Content content;
  content.append(report_format(path) == ReportFormat::html ? to_html(report)
                                                           : to_sarif(report, config.detailed_report));
  Draft draft(destination);
  draft.fill(content);
  draft.publish();
}

}  // namespace

bool wants_dispatches(const Config& config) {
  try {
    return config.detailed_report || std::ranges::count(config.reports, ReportFormat::html, report_format) > 0;
  } catch (const ConfigError&) {
    return false;  // write_reports tells of it
  }
}

void write_reports(const Config& config, const fs::path& output, Report& report) {
  std::vector<fs::path> written;
  std::vector<fs::path> left = config.reports;
  while (!left.empty()) {
    const fs::path path = left.back();
    left.pop_back();
    try {
      write_report(path, config, output, report);
      written.push_back(path);
      continue;
    } catch (const Stop& stop) {
      report.problems.push_back({.id = stop.id(), .message = stop.what()});
    } catch (const ConfigError& error) {
      report.problems.push_back({.id = Diagnostic::bad_config, .message = error.what()});
    }
    // Those that are written no longer tell the truth.
    left.insert(left.end(), written.begin(), written.end());
    written.clear();
  }
}

}  // namespace opweave::core
